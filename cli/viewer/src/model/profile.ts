// The data, made quick to walk.

import type { AttributeName, Data, Estimate, Flops, Frame, Process, Shape } from "./data";
import { fileName } from "./format";
import { distinct } from "./group";

/** What is known of an operation beside its frames. */
export type Attributes = Record<AttributeName, string | null> & { busBytes: number };

/** One thing that one thread did from one path. */
export interface Cell {
  process: Process;
  path: number;
  operation: number;
  lead: number;
  shape: Shape | null;
  thread: string;
  device: string | null;
  attributes: Attributes;
  flops: Flops | null;
  estimate: Estimate | null;
  firstRow: number;
  endRow: number;
  firstBin: number;
  endBin: number;
}

/** A frame or an operation: what a box of the flame graph or a row of a tree stands for. */
export interface Step {
  /** The same in every update of a live page. */
  key: string;
  name: string;
  full: string;
  /** The file and line, or the module. */
  place: string;
  /** A frame's role, or an operation's kind. */
  look: string;
  frame?: Frame;
}

export class Profile {
  readonly parent: Int32Array;
  readonly readable: Int32Array;
  readonly frameAt: number[];
  readonly cellsOf: Map<Process, Cell[]>;
  readonly frames: Step[];
  readonly operations: Step[];
  readonly attributes: Attributes[];
  readonly ranges: string[];

  constructor(readonly data: Data) {
    this.parent = Int32Array.from(data.paths.parent).map((distance, path) => path - distance);
    this.readable = Int32Array.from(data.paths.readable).map((distance, path) => path - distance);
    this.frameAt = data.paths.frame;
    const word = (index: number | null) => (index === null ? null : data.words[index]);
    this.attributes = data.attributes.map((of) => ({
      layer: word(of.layer),
      phase: word(of.phase),
      operator: word(of.operator),
      inputs: word(of.inputs),
      class: word(of.class),
      collective: word(of.collective),
      busBytes: of.busBytes,
    }));
    this.cellsOf = new Map(
      data.processes.map((process) => [process, cellsOf(data, process, this.attributes)]),
    );
    this.frames = data.frames.map((frame) => frameStep(data, frame));
    this.operations = data.operations.map(({ kind, name, full, serialised }) => ({
      // A kernel's name gains words when a namesake first runs, so a live page cannot go by that.
      key: [kind, full, serialised].join("\n"),
      name,
      full: full || name,
      place: kind !== "kernel" && name === kind.replaceAll("_", " ") ? full : "",
      look: kind,
    }));
    this.ranges = distinct(data.frames.filter(({ role }) => role === "range").map(({ name }) => name)).sort();
  }

  /** For each path, 1 if any of its frames passes the test. */
  pathsThrough(test: (frame: Step) => boolean): Uint8Array {
    const passes = this.frames.map(test);
    const through = new Uint8Array(this.parent.length);
    for (let path = 1; path < through.length; path++) {
      through[path] = through[this.parent[path]] | Number(passes[this.frameAt[path]]);
    }
    return through;
  }

  /** For each path, the names of the ranges that it lies in. Paths inside the same range share one list. */
  rangesRound(): string[][] {
    const ranges: string[][] = [[]];
    for (let path = 1; path < this.parent.length; path++) {
      const [outer, { look, name }] = [ranges[this.parent[path]], this.frames[this.frameAt[path]]];
      ranges.push(look === "range" && !outer.includes(name) ? [...outer, name] : outer);
    }
    return ranges;
  }

  /** The line of the user's code that a cell comes from, if it has one. */
  leadOf(cell: Cell): Frame | undefined {
    const { frame } = this.data.leads[cell.lead];
    return frame === null ? undefined : this.data.frames[frame];
  }

  /** A path's frames, outermost first. */
  stepsTo(path: number): Step[] {
    const steps = [];
    for (let at = path; at > 0; at = this.parent[at]) steps.push(this.frames[this.frameAt[at]]);
    return steps.reverse();
  }
}

function frameStep(data: Data, frame: Frame): Step {
  const file = frame.file === undefined ? "" : data.files[frame.file].path;
  const full = frame.full ?? frame.name;
  return {
    key: [frame.role, full, file, frame.line, frame.module].join("\n"),
    name: frame.name,
    full,
    place: file ? fileName(file) + (frame.line ? `:${frame.line}` : "") : (frame.module ?? ""),
    look: frame.role,
    frame,
  };
}

function cellsOf(data: Data, process: Process, attributes: Attributes[]): Cell[] {
  const { cells } = process;
  let [row, bin] = [0, 0];
  return cells.path.map((path, index) => {
    const [shape, device] = [cells.shape[index], cells.device[index]];
    return {
      process,
      path,
      operation: cells.operation[index],
      lead: cells.lead[index],
      shape: shape === null ? null : data.shapes[shape],
      thread: process.threads[cells.thread[index]],
      device: device === null ? null : process.devices[device].label,
      attributes: attributes[cells.attributes[index]],
      flops: cells.flops[index],
      estimate: cells.estimate[index],
      firstRow: row,
      endRow: (row += cells.rows[index]),
      firstBin: bin,
      endBin: (bin += cells.bins[index]),
    };
  });
}

/** A short stand-in for a step's key, which fits in an address. It is the key's FNV-1a hash. */
export function token({ key }: Step): string {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** A test for names that hold some text, in any case. */
export function textMatcher(text: string): (name: string | null) => boolean {
  const wanted = text.toLowerCase();
  return (name) => name?.toLowerCase().includes(wanted) ?? false;
}

/** The same test for steps. */
export function matcher(text: string): (step: Step) => boolean {
  const holds = textMatcher(text);
  return ({ name, full, place }) => [name, full, place].some(holds);
}
