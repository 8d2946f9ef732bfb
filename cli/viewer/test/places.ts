// Links lead where they say, and Back, a reload and a sent address lead to the same place again.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { boxes, choose, drag, openTab, region, withPage } from "./browser";
import { fineTune, solved, view } from "./warpath";

const shownTab = (page: Page, name: string) => page.getByRole("tab", { name, selected: true }).waitFor();

async function wantedLine(page: Page) {
  const file = await region(page, "Listing").locator("h2").innerText();
  return `${file.split("/").at(-1)}:${await page.locator("tr.wanted .line").innerText()}`;
}

test("Back, Esc, a reload and a sent address keep the zoom, the filters, the metric and the search", async () => {
  const place = async (page: Page) => {
    await shownTab(page, "Flame graph");
    const inputs = page.locator("select, input[type=search]");
    const values = await inputs.evaluateAll((all: HTMLInputElement[]) => all.map(({ value }) => value));
    return [await boxes(page), values, await region(page, "Period").innerText()];
  };
  let [address, expected]: [string, unknown] = ["", null];
  await withPage(view("job"), async (page) => {
    await openTab(page, "Flame graph");
    await choose(page, "Process", "rank 1");
    await choose(page, "Metric", "operations");
    await drag(page, 0.3, 0.9);
    await page.getByRole("searchbox").fill("gemm & = #");
    await page.getByRole("treeitem", { name: "evaluate" }).click();
    expected = await place(page);
    assert.deepEqual(await boxes(page), ["all", "evaluate", "main", "score", "gemm"]);

    for (const goBack of [() => page.evaluate(() => history.back()), () => page.keyboard.press("Escape")]) {
      await page.getByRole("treeitem", { name: "score" }).hover();
      await page.getByRole("button", { name: "Show the source" }).click();
      assert.equal(await wantedLine(page), "job.py:11");
      assert.equal(await page.getByRole("searchbox").inputValue(), "gemm & = #");
      await goBack();
      assert.deepEqual(await place(page), expected);
    }
    address = await page.evaluate(() => location.href);
    await page.reload();
    assert.deepEqual(await place(page), expected);
  });
  await withPage(address, async (page) => {
    assert.deepEqual(await place(page), expected);
    await page.keyboard.press("Escape");
    await page.getByRole("treeitem", { name: "train" }).waitFor();
  });
});

test("an address that is nonsense opens the whole profile", async () => {
  await withPage(
    `${view("job")}#view=%&zoom=..x&period=9_1&moment=x&metric=x&source=:&callers=x`,
    async (page) => {
      assert.equal(await region(page, "GPU time").locator("strong").innerText(), "304 ms");
    },
  );
});

test("a kernel's box leads to the line that launched it, and any box does with Ctrl", async () => {
  await withPage(`${view("job")}#view=Flame+graph`, async (page) => {
    await page.getByRole("treeitem", { name: "relu" }).hover();
    await page.getByRole("button", { name: "Show the source" }).click();
    assert.equal(await wantedLine(page), "job.py:6");
    await openTab(page, "Flame graph");
    await page.getByRole("treeitem", { name: "copy to device" }).click({ modifiers: ["Control"] });
    assert.equal(await wantedLine(page), "job.py:15");
  });
});

test("all frames keeps the zoom, both ways", async () => {
  await withPage(`${view("job")}#view=Flame+graph`, async (page) => {
    await page.getByRole("treeitem", { name: "gemm" }).last().click();
    const above = ["all", "train", "main", "step", "dispatch"];
    assert.deepEqual(await boxes(page, ".above"), above);
    await page.getByLabel("All frames").check();
    assert.deepEqual(await boxes(page, ".above"), [...above, "inner"]);
    await page.getByLabel("All frames").uncheck();
    assert.deepEqual(await boxes(page, ".above"), above);

    // One Esc undoes the zoom, also from a menu.
    await page.getByRole("combobox", { name: "Metric" }).press("Escape");
    await page.waitForFunction(() => !location.hash.includes("zoom"));
  });
});

test("a finding names its line's caller, and leads to all that the line did", async () => {
  await withPage(view(fineTune()), async (page) => {
    const links = page.locator(".finding .link");
    assert.equal(await links.first().innerText(), "ft.py:11 collate > common.py:15 burn");
    await links.getByText("ft.py:38 main [backward]").click();
    assert.match(await region(page, "Details").innerText(), /^2\.4\d s[^]*ft\.py:38/);
  });
});

test("no two kernels of a PyTorch program have one name", async () => {
  await withPage(`${view(fineTune())}#view=Kernels`, async (page) => {
    const names = await page.locator("tbody .name").allTextContents();
    assert.ok(names.length > 80);
    assert.equal(new Set(names).size, names.length);
  });
});

test("a line with no GPU time is shown all the same, even in a file that has none", async () => {
  await withPage(`${view(solved())}#view=Memory`, async (page) => {
    await region(page, "Leaks").locator("summary .link").click();
    assert.match(await page.locator("tr.wanted .code").innerText(), /cl_mem leaked = clCreateBuffer/);
  });
  await withPage(view("stepping"), async (page) => {
    await region(page, "Where the host was while the GPU sat idle").locator(".link").first().click();
    assert.equal(await wantedLine(page), "m.c:6");
  });
  await withPage(`${view("model")}#view=Memory&search=module.py&all-frames=1`, async (page) => {
    await region(page, "Held at the peak").locator("summary .twist").first().click();
    await page.getByRole("button", { name: "module.py:900" }).click();
    assert.equal(await wantedLine(page), "module.py:900");
  });
});

test("a kernel leads to its own callers alone, opened, and other views show everything again", async () => {
  await withPage(`${view("model")}#view=Kernels`, async (page) => {
    const names = () => page.locator("tbody .name").allTextContents();
    await page.getByRole("button", { name: "add", exact: true }).click();
    assert.deepEqual(await names(), ["add", "attend", "main"]);
    await openTab(page, "Kernels");
    assert.ok((await names()).includes("add_bias"));
    await openTab(page, "Bottom-up");
    assert.ok((await names()).includes("add_bias"));
  });
});

test("the straggler's link chooses its rank", async () => {
  await withPage(view("uneven"), async (page) => {
    await page.getByRole("button", { name: "rank 2: job.py:5 step" }).click();
    assert.equal(await page.getByRole("combobox", { name: "Process" }).inputValue(), "rank 2");
    assert.match(await region(page, "Details").innerText(), /^360 ms/);
  });
});
