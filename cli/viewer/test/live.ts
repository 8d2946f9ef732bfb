// `warpath view --live`, on a program that is running.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import type { Page } from "playwright-core";
import { figure, openTab, region, withPage } from "./browser";
import { environment, report, run, scratch, solver, WARPATH } from "./warpath";

function start(context: TestContext, args: string[], TMPDIR = scratch) {
  const child = spawn(WARPATH, args, { cwd: scratch, env: { ...environment, TMPDIR } });
  context.after(() => child.kill());
  return child;
}

/** Whether the process that writes this file has bound its control socket. Both have its pid in their names. */
function listens(file: string): boolean {
  const pid = /-(\d+)-\w+\.recording$/.exec(file)?.[1];
  return new RegExp(`@warpath-\\d+-${pid}$`, "m").test(readFileSync("/proc/net/unix", "utf8"));
}

/** The solver, once it records and can be watched. It runs until its input ends. */
async function running(context: TestContext, name: string) {
  const [program, dir] = [start(context, ["run", "-o", name, solver(), "endless"]), join(scratch, name)];
  while (!existsSync(dir) || !readdirSync(dir).some(listens)) {
    assert.equal(program.exitCode, null);
    await setTimeout(50);
  }
  return program;
}

async function watch(context: TestContext, target: string, temporary?: string) {
  const viewer = start(context, ["view", "--live", target], temporary);
  const ended = once(viewer, "exit");
  const lines = createInterface(viewer.stderr);
  const [line] = (await once(lines, "line")) as [string];
  const url = /http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\//.exec(line)?.[0];
  assert.ok(url, line);
  return { viewer, url, ended, lines };
}

/** Stalls the solver until the page has shown 4 s more of idle time, which is stored only when work ends it. */
async function stall(program: ChildProcessWithoutNullStreams, page: Page, url: string): Promise<number> {
  const before = await figure(page, "GPU idle");
  program.stdin.write(".");
  for (let polls = 0; (await figure(page, "GPU idle")) < before + 4e9; polls++) {
    assert.ok(polls < 30, "idle time does not grow");
    await page.waitForResponse(`${url}update`);
  }
  return before + 4e9;
}

test("a live page shows ranges and frame marks as they happen, keeps its choices, and sees a stall and the end", async (context) => {
  const program = await running(context, "watched");
  const { url, ended } = await watch(context, String(program.pid));
  await withPage(url, async (page) => {
    const lane = (name: string) => page.locator(".legend").getByText(name, { exact: true });
    await lane("step").waitFor();
    await lane("phase -").waitFor();
    await openTab(page, "Flame graph");
    await page.getByRole("treeitem", { name: "phase -" }).first().click();

    await page.getByRole("button", { name: "Pause" }).click();
    program.stdin.write("A");
    for (let polls = 0; polls < 3; polls++) await page.waitForResponse(`${url}update`);
    assert.equal(await lane("phase A").count(), 0);
    await page.getByRole("button", { name: "Resume" }).click();
    await lane("phase A").waitFor();
    assert.equal(await region(page, "Details").locator(".name").innerText(), "phase -");

    await openTab(page, "Overview");
    const idle = await stall(program, page, url);
    assert.match(run(WARPATH, "top", String(program.pid), "-n", "1"), /GPU busy 0%/);

    await openTab(page, "Memory");
    await page.getByRole("button", { name: "Pause" }).click();
    program.stdin.end();
    await page.getByText("the program has ended").waitFor();
    assert.match(await region(page, "Leaked").innerText(), /not known before the program ends/);
    await page.getByRole("button", { name: "Resume" }).click();
    assert.match(await region(page, "Leaked").innerText(), /16.0 KiB/);
    await openTab(page, "Overview");
    assert.ok((await figure(page, "GPU idle")) >= idle, "the stall is still shown at the end");
    assert.deepEqual(await page.locator(".warnings p").allTextContents(), []);
  });
  assert.deepEqual(await ended, [0, null]);
});

test("a live page can follow a run's folder through a stall, and gets the end even if it was offline then", async (context) => {
  const program = await running(context, "followed");
  const { url, ended, lines } = await watch(context, "followed");
  await withPage(url, async (page) => {
    await page.getByText("live · last 30 s").waitFor();
    await stall(program, page, url);
    // The page's requests are held back until the server has noticed that it is missing.
    const missed = new Promise((resolve) =>
      lines.on("line", (line) => line.includes("waiting") && resolve(line)),
    );
    await new Promise<void>((held) => {
      void page.route(`${url}update`, (route) => (held(), missed.then(() => route.continue())));
    });
    program.stdin.end();
    await page.getByText("the program has ended").waitFor();
    assert.equal(await figure(page, "GPU busy"), report("followed").usage.busy_ns);
  });
  assert.deepEqual(await ended, [0, null]);
});

test("Ctrl-C leaves the program running, and no file behind", async (context) => {
  const [program, temporary] = [await running(context, "left"), mkdtempSync(join(scratch, "temporary-"))];
  const { viewer, ended } = await watch(context, String(program.pid), temporary);
  assert.notDeepEqual(readdirSync(temporary), []);
  viewer.kill("SIGINT");
  assert.deepEqual([await ended, readdirSync(temporary), program.exitCode], [[0, null], [], null]);
  program.stdin.end();
  assert.deepEqual(await once(program, "exit"), [0, null]);
});

test("a process that is not profiled is refused in one line", (context) => {
  const sleeper = spawn("sleep", ["60"]);
  context.after(() => sleeper.kill());
  const { status, stderr } = spawnSync(WARPATH, ["view", "--live", String(sleeper.pid)], {
    encoding: "utf8",
  });
  assert.equal(status, 2);
  assert.match(stderr, /^warpath: .* was not started under warpath.*\n$/);
});
