// The page of a history, whose chart spans all its periods on the wall clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { sum } from "../src/model/group";
import { drag, figure, periodFlags, region, withPage } from "./browser";
import { report, run, solver, view, WARPATH } from "./warpath";

const SECOND = 1e9;

const labels = async (page: Page) =>
  (await page.locator(".chart .axis span").allTextContents()).filter(Boolean);
const gpu = (dir: string, ...flags: string[]) => sum(report(dir, ...flags).operations, (one) => one.gpu_ns);

/** The busy share that the legend gives while the pointer is at this share of the chart's width. */
async function busyAt(page: Page, share: number): Promise<number> {
  const { x, y, width } = (await page.getByRole("application").first().boundingBox())!;
  await page.mouse.move(x + share * width, y + 20);
  await page.locator(".chart .cursor").waitFor();
  await page.evaluate(() => new Promise(requestAnimationFrame));
  return parseInt(await page.locator(".legend .busy b").innerText());
}

test("the chart of a history spans its periods, and shows the slow hour at its time", async () => {
  await withPage(view("night"), async (page) => {
    assert.equal(await figure(page, "GPU time"), (7 * 3600 * 0.1 + 3600 * 0.8) * SECOND);
    assert.deepEqual(await labels(page), ["12-30 22:00", "12-31 00:00", "02:00", "04:00"]);
    assert.match(await region(page, "Period").innerText(), /UTC\+05:30/);
    const shares = [];
    for (const hour of [0.5, 4.5, 5.5, 7.5]) shares.push(await busyAt(page, hour / 8));
    assert.deepEqual(shares, [10, 10, 80, 10]);

    await drag(page, 5.2 / 8, 5.8 / 8);
    const flags = await periodFlags(page);
    assert.match(flags.join(" "), /^--from 2026-12-31 03:\d\d:\d\d --to 2026-12-31 03:\d\d:\d\d$/);
    // The page's buckets are wider than the stored ones, so the two may differ by an operation at each end.
    assert.ok(Math.abs((await figure(page, "GPU time")) - gpu("night", ...flags)) <= 2 * 0.8 * SECOND);
  });
});

test("the page of a stretch holds just that time", async () => {
  await withPage(view("night", "--from", "03:12", "--to", "03:15"), async (page) => {
    assert.equal(await figure(page, "GPU time"), gpu("night", "--from", "03:12", "--to", "03:15"));
    assert.equal(await figure(page, "GPU time"), 180 * 0.8 * SECOND);
    assert.ok((await labels(page)).includes("03:13:30"));
  });
});

test("the page of a recorded history has the work of all its periods", async () => {
  run(WARPATH, "run", "--rotate", "10ms", "-o", "rotated", solver());
  await withPage(view("rotated"), async (page) => {
    assert.ok(gpu("rotated") > 0);
    assert.equal(await figure(page, "GPU time"), gpu("rotated"));
    assert.match((await labels(page))[0], /^\d\d-\d\d \d\d:\d\d:\d\d/);
  });
});
