// Filters and the chosen period apply to every view, as the command line's do to the report.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { sum } from "../src/model/group";
import { choose, column, drag, exact, figure, openTab, periodFlags, region, withPage } from "./browser";
import { report, run, view } from "./warpath";

const MS = 1e6;

/** The GPU time that each view shows in all. */
async function totals(page: Page): Promise<number[]> {
  const added = async (selector: string) =>
    sum(await Promise.all((await page.locator(selector).all()).map(exact)), Number);
  const seen = [];
  for (const [tab, selector] of [
    ["Flame graph", ".details b"],
    ["Top-down", '[aria-level="1"] td:nth-child(2)'],
    ["Bottom-up", '[aria-level="1"] td:nth-child(2)'],
    ["Kernels", "td:nth-child(2)"],
    ["Source", 'tr.costly:not(:has-text("main")) td:first-child'],
    ["Overview", '[aria-label="GPU time"] strong'],
  ]) {
    await openTab(page, tab);
    seen.push(await added(selector));
  }
  return seen;
}

async function agrees(page: Page, expected: number, ...flags: string[]) {
  const { operations, usage } = report("job", ...flags);
  assert.equal(
    sum(operations, ({ gpu_ns }) => gpu_ns),
    expected,
  );
  assert.deepEqual(await totals(page), Array(6).fill(expected));
  assert.deepEqual(
    [await figure(page, "GPU busy"), await figure(page, "GPU idle")],
    [usage.busy_ns, usage.idle_ns],
  );
}

test("each filter applies to every view", async () => {
  await withPage(view("job"), async (page) => {
    for (const [name, label, expected, ...flags] of [
      ["Process", "rank 1", 162 * MS, "--ranks", "1"],
      ["Thread", "loader (2000)", 10 * MS, "--thread", "2000"],
      ["Device", "cuda:0", 284 * MS, "--device", "cuda:0"],
      ["Range", "evaluate", 60 * MS, "--range", "evaluate"],
    ] as const) {
      await choose(page, name, label);
      await agrees(page, expected, ...flags);
      await page.getByRole("button", { name: "Reset", exact: true }).click();
    }
    await agrees(page, 304 * MS);
  });
});

test("dragging on the chart chooses a period, and a click clears it", async () => {
  await withPage(view("job"), async (page) => {
    await drag(page, 0.99, 0.6);
    assert.equal(await region(page, "Period").innerText(), "0.239 s – 0.403 s (164 ms)");
    await agrees(page, 60 * MS, "--from", "239ms", "--to", "403ms");
    await drag(page, 0.3, 0.3);
    assert.equal(await figure(page, "GPU time"), 304 * MS);
  });
});

test("the steady state of two loops is chosen a loop at a time, without what lies between them", async () => {
  run("tar", "-xf", resolve("../tests/scoring/profiles.tar.xz"), "./two_loops");
  await withPage(view("two_loops"), async (page) => {
    await page.getByRole("button", { name: "Steady state 2" }).click();
    const { usage } = report("two_loops", ...(await periodFlags(page)));
    assert.ok(usage.busy_ns > 0.9 * (usage.busy_ns + usage.idle_ns), JSON.stringify(usage));
  });
});

test("with ranks whose time buckets differ, the period that is shown gives the report the same totals", async () => {
  await withPage(view("uneven"), async (page) => {
    for (const from of [0.1, 0.23, 0.37, 0.52]) {
      await drag(page, from, from + 0.11);
      const { operations } = report("uneven", ...(await periodFlags(page)));
      assert.equal(
        await figure(page, "GPU time"),
        sum(operations, ({ gpu_ns }) => gpu_ns),
      );
    }
  });
});

test("each of several devices has its own busy time and work, and together they have the sum", async () => {
  await withPage(view("model"), async (page) => {
    const shown = () => Promise.all(["GPU time", "GPU busy", "GPU idle"].map((name) => figure(page, name)));
    assert.match(await region(page, "GPU busy").innerText(), /on 2 devices/);
    const [both, each] = [await shown(), [] as number[][]];
    for (const device of ["cuda:0", "cuda:1"]) {
      await choose(page, "Device", device);
      const { operations, usage } = report("model", "--device", device);
      each.push(await shown());
      assert.deepEqual(each.at(-1), [sum(operations, ({ gpu_ns }) => gpu_ns), usage.busy_ns, usage.idle_ns]);
    }
    assert.deepEqual(
      both,
      each[0].map((value, at) => value + each[1][at]),
    );
  });
});

test("time per step says that it ignores a filter", async () => {
  await withPage(view("job"), async (page) => {
    const note = () => region(page, "Time per step").locator(".note").innerText();
    assert.equal(await note(), "40 × step");
    await choose(page, "Thread", "loader (2000)");
    assert.equal(await note(), "unfiltered: 40 × step");
  });
});

test("the chart shows busy share, memory, frame marks and ranges where they were", async () => {
  await withPage(view("job"), async (page) => {
    assert.equal(await page.locator(".legend .track").first().textContent(), "GPU busy0–100%");
    const readings = async (share: number) => {
      const { x, y, width } = (await page.getByRole("application").boundingBox())!;
      await page.mouse.move(x + share * width, y + 20);
      return page.locator(".legend .track").allTextContents();
    };
    assert.deepEqual(await readings(0.002), [
      "GPU busy55%",
      "GPU memory4.00 MiB",
      "step1",
      "train100%",
      "evaluate0%",
    ]);
    assert.deepEqual(await readings(0.6), [
      "GPU busy0%",
      "GPU memory1.00 MiB",
      "step0",
      "train0%",
      "evaluate0%",
    ]);
    assert.deepEqual((await readings(0.9)).slice(3), ["train0%", "evaluate100%"]);
  });
});

test("memory's holders follow the filters", async () => {
  await withPage(view("job"), async (page) => {
    await openTab(page, "Memory");
    assert.deepEqual(await column(region(page, "Leaks"), "Size"), [["job.py:15 load", 2 << 20]]);
    assert.match(await page.locator(".failure").innerText(), /^job.py:15 load asked for 1.00 TiB/);
    await choose(page, "Range", "train");
    assert.deepEqual(await column(region(page, "Held at the peak"), "Size"), [["job.py:5 step", 3 << 20]]);
    assert.match(await region(page, "Leaks").innerText(), /Nothing leaked on the chosen paths/);
  });
});

test("pinned memory and each GPU have peaks of their own", async () => {
  await withPage(view("pinned"), async (page) => {
    await openTab(page, "Memory");
    assert.equal(await figure(page, "Peak GPU memory"), 5 << 20);
    assert.equal(await figure(page, "Peak pinned host memory"), 2 << 20);
    assert.deepEqual(await column(region(page, "Peak of each GPU"), "Peak"), [
      ["cuda:1", 5 << 20],
      ["cuda:0", 3 << 20],
    ]);
    await choose(page, "Device", "cuda:0");
    assert.equal(await figure(page, "Peak GPU memory"), 3 << 20);
    assert.deepEqual(await column(region(page, "Held at the peak").first(), "Size"), [
      ["a.py:1 first", 3 << 20],
    ]);
  });
});

test("the command line's filters narrow the page, which says so", async () => {
  await withPage(view("job", "--ranks", "0", "--focus", "relu"), async (page) => {
    assert.equal(await figure(page, "GPU time"), 22 * MS);
    assert.equal(await page.locator("header .badge").innerText(), "part of the profile");
  });
});

test("a large job's later processes are merged, and nothing is lost", async () => {
  await withPage(view("crowd"), async (page) => {
    assert.equal(await figure(page, "GPU time"), 50 * 304 * MS);
    assert.equal(await figure(page, "GPU busy"), report("crowd").usage.busy_ns);
    await choose(page, "Process", "36 other processes");
    assert.equal(await figure(page, "GPU time"), 18 * 304 * MS);
  });
});

test("an empty view says why", async () => {
  const reason = (page: Page) => page.locator(".empty").first().innerText();
  await withPage(view("empty"), async (page) => {
    for (const tab of ["Overview", "Flame graph", "Top-down", "Bottom-up", "Kernels", "Source"]) {
      await openTab(page, tab);
      assert.match(await reason(page), /asked for no CUDA, HIP or OpenCL work/);
    }
    await openTab(page, "Memory");
    assert.match(await reason(page), /GPU memory was not tracked/);
  });
  await withPage(view("job"), async (page) => {
    await openTab(page, "Kernels");
    await page.getByRole("searchbox").fill("absent");
    assert.match(await reason(page), /Nothing here matches “absent”/);
    await page.getByRole("button", { name: "Clear the search" }).click();
    await drag(page, 0.55, 0.65);
    assert.match(await reason(page), /No device work in the chosen part/);
    await page.getByRole("button", { name: "Reset the filters" }).click();
    assert.equal(await page.locator("tbody tr").count(), 3);
  });
});
