// The page on a phone.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openTab, withPage } from "./browser";
import { fineTune, gpt, view } from "./warpath";

test("at 390 pixels no table scrolls sideways, and the names in a deep tree can be read", async () => {
  for (const [profile, ...tabs] of [
    ["model", "Overview", "Layers", "Operators", "Memory"],
    ["counted", "Kernels"],
    [gpt(), "Kernels", "Flame graph", "Top-down"],
  ]) {
    await withPage(view(profile), async (page) => {
      await page.setViewportSize({ width: 390, height: 800 });
      for (const tab of tabs) {
        await openTab(page, tab);
        const overflows = await page
          .locator("html, .scroller")
          .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length);
        assert.equal(overflows, 0, tab);
      }
      const cutShort = await page
        .locator('[role="treegrid"] .name')
        .evaluateAll((all) => all.filter((one) => one.clientWidth < Math.min(one.scrollWidth, 100)).length);
      assert.equal(cutShort, 0);
    });
  }
});

test("at 390 pixels the whole name of each layer is shown", async () => {
  await withPage(`${view(fineTune())}#view=Layers`, async (page) => {
    await page.setViewportSize({ width: 390, height: 800 });
    await page.getByRole("treegrid").getByText("self_attn.q_proj").waitFor();
    const cutShort = await page
      .locator(".name.layer")
      .evaluateAll((all) => all.filter((one) => one.clientWidth < one.scrollWidth).length);
    assert.equal(cutShort, 0);
  });
});
