// A light run's times have the errors that the terminal gives them.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { choose, drag, openTab, periodFlags, withPage } from "./browser";
import { printout, view } from "./warpath";

const ESTIMATE = /[\d.]+ m?s ±(\d+%|\?)/g;
const estimatesIn = (text: string) => [...new Set(text.match(ESTIMATE))].sort();
const shown = async (page: Page) => estimatesIn((await page.locator("tbody").allInnerTexts()).join("\n"));
const printed = (...flags: string[]) => estimatesIn(printout("light", ...flags).join("\n"));

test("each table of a light run has the terminal's errors, for the whole run and for a period", async () => {
  await withPage(view("light"), async (page) => {
    const lines = printed();
    assert.equal(new Set(lines.map((figure) => figure.split("±")[1])).size, 3);
    assert.deepEqual(await shown(page), lines);
    for (const tab of ["Top-down", "Layers", "Kernels"]) {
      await openTab(page, tab);
      assert.deepEqual(await shown(page), printed("--view", tab.toLowerCase()), tab);
    }
    await drag(page, 0.1, 0.4);
    const part = printed("--view", "kernels", ...(await periodFlags(page)));
    assert.equal(part.length, 2);
    assert.deepEqual(await shown(page), part);
  });
});

test("a line of the source and a box of the flame graph have the error of their row", async () => {
  await withPage(`${view("light")}#view=Source`, async (page) => {
    const rows = printout("light", "--view", "top-down");
    const estimateOf = (name: string) => estimatesIn(rows.find((row) => row.includes(name))!)[0];
    assert.deepEqual(await shown(page), ["main", "encode", "decode", "rank"].map(estimateOf).sort());
    await openTab(page, "Flame graph");
    const details = page.getByRole("status", { name: "Details" });
    await page.getByRole("treeitem", { name: "decode", exact: true }).hover();
    assert.deepEqual(estimatesIn(await details.innerText()), [estimateOf("decode")]);
    await choose(page, "Metric", "operations");
    assert.doesNotMatch(await details.innerText(), /±/);
  });
});

test("operators have errors too, but other metrics and a run that was recorded whole have none", async () => {
  await withPage(`${view("light")}#view=Operators`, async (page) => {
    assert.deepEqual(await shown(page), printed("--view", "operators"));
    await openTab(page, "Top-down");
    await choose(page, "Metric", "operations");
    assert.doesNotMatch(await page.locator("tbody").innerText(), /±/);
  });
  await withPage(`${view("job")}#view=Kernels`, async (page) => {
    assert.doesNotMatch(await page.locator("tbody").innerText(), /±/);
  });
});
