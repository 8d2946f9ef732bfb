// Making profiles, pages and reports with the warpath under test.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const given = process.env.WARPATH;
if (!given) throw new Error("set WARPATH to the path of a built warpath");
export const WARPATH = resolve(given);

/** The working folder of every command. */
export const scratch = mkdtempSync(join(tmpdir(), "warpath-viewer-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
export const environment = { ...process.env, TZ: "IST-5:30", BROWSER: "", DISPLAY: "", WAYLAND_DISPLAY: "" };

export function run(program: string, ...args: string[]): string {
  const options = { cwd: scratch, env: environment, stdio: "pipe", maxBuffer: 1 << 30 } as const;
  return execFileSync(program, args, options).toString();
}

function once(make: () => string): () => string {
  let made: string | undefined;
  return () => (made ??= make());
}

/** Writes profiles of `cli/examples/viewer-profiles` into the working folder, under their names. */
export function makeUp(...names: string[]): void {
  const cargo = ["run", "--quiet", "--package", "warpath", "--example", "viewer-profiles"];
  execFileSync("cargo", [...cargo, "--", scratch, ...names], { stdio: "inherit" });
}

export const solver = once(() => {
  cpSync("test/fixtures/solver.c", join(scratch, "solver.c"));
  run("cc", "-g", `-I${resolve("../../ranges/include")}`, "solver.c", "-o", "solver", "-lOpenCL", "-ldl");
  return "./solver";
});

/** A profile of the solver, recorded now. */
export const solved = once(() => {
  run(WARPATH, "run", "-t", "-o", "solved", solver());
  return "solved";
});

/** A profile of PyTorch training GPT-2, recorded on an H100. Its folders were renamed afterwards. */
export const gpt = once(() => {
  run("tar", "-xf", resolve("test/fixtures/gpt.tar.xz"));
  return "gpt";
});

/** The README's fine-tune. */
export const fineTune = once(() => {
  run("tar", "-xf", resolve("../tests/e2e/manual/fine-tune.tar.xz"));
  return "fine-tune";
});

let pages = 0;

/** Writes a profile's page, and returns its path. */
export function view(dir: string, ...flags: string[]): string {
  const file = join(scratch, `page-${pages++}.html`);
  run(WARPATH, "view", dir, "-o", file, ...flags);
  return file;
}

export interface Operation {
  path: { function: string; file: string | null; line: number | null }[];
  kind: string;
  name: string;
  layer: string | null;
  operator: string | null;
  count: number;
  gpu_ns: number;
  idle_before_ns: number;
  wait_ns: number;
  min_ns: number;
  max_ns: number;
}

export interface Report {
  operations: Operation[];
  samples: { host_ns: number }[] | null;
  accounting: Record<string, number | null>;
  usage: { busy_ns: number; idle_ns: number };
  findings: { title: string; evidence: string }[];
  warnings: string[];
  memory: { device: { peak_bytes: number } & Record<"leaks" | "at_peak" | "cached", { bytes: number }[]> };
}

/** The lines of a report for the terminal, with single spaces between their words. */
export function printout(dir: string, ...flags: string[]): string[] {
  const lines = run(WARPATH, "report", dir, ...flags).split("\n");
  return lines.map((line) => line.trim().replace(/\s+/g, " "));
}

export function report(dir: string, ...flags: string[]): Report {
  return JSON.parse(run(WARPATH, "report", dir, "--json", ...flags)) as Report;
}
