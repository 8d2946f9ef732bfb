// Tables keep their order, and those of kernels and counters say what the terminal does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, drag, openTab, region, rowTexts, withPage } from "./browser";
import { gpt, printout, view } from "./warpath";

test("a sort stays with its column when the columns change", async () => {
  await withPage(`${view("job")}#view=Kernels`, async (page) => {
    const sortedBy = () => page.locator("th[aria-sort]").textContent();
    await page.getByRole("button", { name: "Max" }).click();
    await drag(page, 0.1, 0.4);
    assert.equal(await sortedBy(), "Max");
    await page.getByLabel("By launch size").check();
    assert.equal(await sortedBy(), "Total");

    await openTab(page, "Bottom-up");
    await page.getByRole("button", { name: "GPU time" }).click();
    await choose(page, "Metric", "operations");
    assert.equal(await page.locator('th[aria-sort="ascending"]').textContent(), "Operations");
  });
});

test("PyTorch's kernels have the terminal's names", async () => {
  const printed = printout(gpt(), "--view", "kernels", "--top", "100");
  await withPage(`${view(gpt())}#view=Kernels`, async (page) => {
    const names = await page.locator(".name.kernel").allTextContents();
    assert.ok(names.includes("vectorized_elementwise_kernel<MulFunctor…> (BinaryFunctor)"));
    assert.deepEqual(
      names.filter((name) => !printed.some((line) => line.endsWith(` ${name}`))),
      [],
    );
  });
});

test("counters have a verdict with its figures, sort by any of them, and follow the search", async () => {
  await withPage(`${view("counted")}#view=Kernels`, async (page) => {
    const counters = region(page, "Inside the kernels");
    const rows = [
      ["gemm", "4.00 ms", "memory-bound (estimate)", "70%", "20%", "900 GB/s"],
      ["gemm (serialised)", "2.00 ms", "compute-bound", "30%", "90%", "400 GB/s"],
    ];
    assert.deepEqual(await rowTexts(counters), rows);
    assert.deepEqual(await page.locator("tbody .name").allTextContents(), [
      "gemm",
      "gemm (serialised)",
      "relu",
    ]);
    await counters.getByRole("button", { name: "issue" }).click();
    assert.deepEqual(await rowTexts(counters), rows.toReversed());
    await page.getByRole("searchbox").fill("relu");
    assert.equal(await counters.count(), 0);
  });
});
