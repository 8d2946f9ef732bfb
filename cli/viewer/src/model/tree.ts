// Call trees whose branches are worked out only when they are looked at.

import type { Doubt, Frame } from "./data";
import { doubtOf, together } from "./doubt";
import { entry, greatest, groupBy, sum } from "./group";
import { type Profile, type Step, token } from "./profile";
import type { Weighed } from "./selection";

export const ROOT: Step = { key: "", name: "all", full: "all", place: "", look: "root" };
const ids = new Map<string, number>();

/** The same for the same steps, whatever the metric, the filters or the update. The root's is 0. */
function idBelow(parent: number, step: Step): number {
  return entry(ids, `${parent} ${step.key}`, () => ids.size + 1);
}

interface Parts {
  value: number;
  count: number;
  doubt: Doubt | null;
  /** All that it stands for. A frame of a top-down tree has only its path, since it may stand for very many cells. */
  cells?: Weighed[];
  path?: number;
  /** Makes its children. A leaf has none. */
  grow?: (branch: Branch) => Branch[];
}

export class Branch {
  readonly depth: number;
  readonly value: number;
  readonly count: number;
  readonly doubt: Doubt | null;
  readonly cells?: Weighed[];
  readonly path: number;
  private readonly grow: Parts["grow"];
  private grown?: Branch[];
  private knownId?: number;

  constructor(
    readonly parent: Branch | null,
    readonly step: Step,
    { value, count, doubt, cells, path = 0, grow }: Parts,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
    [this.value, this.count, this.cells, this.path, this.grow] = [value, count, cells, path, grow];
    this.doubt = doubt;
  }

  get isLeaf(): boolean {
    return !this.grow;
  }

  get id(): number {
    return (this.knownId ??= this.parent ? idBelow(this.parent.id, this.step) : 0);
  }

  /** Heaviest first. */
  get children(): Branch[] {
    return (this.grown ??= this.grow?.(this).sort((a, b) => b.value - a.value) ?? []);
  }

  /** The branches from the root to here. */
  get route(): Branch[] {
    const route: Branch[] = [this];
    for (let above = this.parent; above; above = above.parent) route.push(above);
    return route.reverse();
  }

  /** The steps from the root to here, without the root's. */
  get steps(): Step[] {
    return this.route.slice(1).map(({ step }) => step);
  }

  /** The branch that the steps with these tokens lead to, as far as they can be followed. */
  follow(tokens: string[]): Branch {
    let branch = this.route.at(-1)!;
    for (const wanted of tokens) {
      const next = branch.children.find(({ step }) => token(step) === wanted);
      if (!next) break;
      branch = next;
    }
    return branch;
  }
}

/** Where a cell is shown: at its own path, or at the readable form of that. */
export type Placing = (path: number) => number;

export function sums(cells: Weighed[]): Parts {
  return {
    value: sum(cells, ({ value }) => value),
    count: sum(cells, ({ count }) => count),
    doubt: doubtOf(cells),
    cells,
  };
}

const byOperation = (cells: Weighed[]) => [...groupBy(cells, ({ cell }) => cell.operation)];

/** A leaf for each operation of these cells. */
export function operationsBelow(profile: Profile, parent: Branch, cells: Weighed[]): Branch[] {
  return byOperation(cells).map(
    ([operation, own]) => new Branch(parent, profile.operations[operation], sums(own)),
  );
}

/** For each path, the sum over all that lies at or below it. */
export function inclusive(
  profile: Profile,
  cells: Weighed[],
  place: Placing,
  field: "value" | "count",
): Float64Array {
  const sums = new Float64Array(profile.parent.length);
  for (const one of cells) sums[place(one.cell.path)] += one[field];
  for (let path = sums.length - 1; path > 0; path--) sums[profile.parent[path]] += sums[path];
  return sums;
}

/** From the outermost frames to the operations. */
export function topDown(profile: Profile, cells: Weighed[], place: Placing): Branch {
  const [values, counts] = [
    inclusive(profile, cells, place, "value"),
    inclusive(profile, cells, place, "count"),
  ];
  const cellsAt = groupBy(cells, ({ cell }) => place(cell.path));
  const [firstChild, nextSibling] = [new Int32Array(values.length), new Int32Array(values.length)];
  const doubts = new Array<Doubt | null>(values.length).fill(null);
  for (const [path, own] of cellsAt) doubts[path] = doubtOf(own);
  for (let path = values.length - 1; path > 0; path--) {
    if (values[path] === 0) continue;
    doubts[profile.parent[path]] = together(doubts[profile.parent[path]], doubts[path]);
    nextSibling[path] = firstChild[profile.parent[path]];
    firstChild[profile.parent[path]] = path;
  }
  const at = (path: number) => ({
    value: values[path],
    count: counts[path],
    doubt: doubts[path],
    path,
    grow,
  });
  const grow = (branch: Branch): Branch[] => {
    const children = operationsBelow(profile, branch, cellsAt.get(branch.path) ?? []);
    for (let path = firstChild[branch.path]; path > 0; path = nextSibling[path]) {
      const step = profile.frames[profile.frameAt[path]];
      children.push(new Branch(branch, step, at(path)));
    }
    return children;
  };
  return new Branch(null, ROOT, at(0));
}

/** From the operations out through their callers. */
export function bottomUp(profile: Profile, cells: Weighed[], place: Placing): Branch {
  /** `paths[i]` is what is left of the path of `own[i]`. */
  const make = (parent: Branch, step: Step, own: Weighed[], paths: number[]): Branch => {
    const grow = (branch: Branch) => {
      const going = [...paths.keys()].filter((index) => paths[index] > 0);
      return [...groupBy(going, (index) => profile.frameAt[paths[index]])].map(([frame, indices]) =>
        make(
          branch,
          profile.frames[frame],
          indices.map((index) => own[index]),
          indices.map((index) => profile.parent[paths[index]]),
        ),
      );
    };
    return new Branch(parent, step, { ...sums(own), grow: paths.some(Boolean) ? grow : undefined });
  };
  const grow = (root: Branch) =>
    byOperation(cells).map(([operation, own]) =>
      make(
        root,
        profile.operations[operation],
        own,
        own.map(({ cell }) => place(cell.path)),
      ),
    );
  return new Branch(null, ROOT, { ...sums(cells), grow });
}

const isLine = (frame?: Frame) => frame?.file !== undefined && frame.line !== undefined;

/** The line that a branch stands for: its own, the one that launched most of its work, or the nearest above it. */
export function sourceOf(profile: Profile, branch: Branch): Frame | undefined {
  if (isLine(branch.step.frame)) return branch.step.frame;
  const byLead = groupBy(branch.cells ?? [], ({ cell }) => cell.lead).values();
  const heaviest = greatest(byLead, (own) => sums(own).value);
  const lead = heaviest && profile.leadOf(heaviest[0].cell);
  return isLine(lead) ? lead : branch.steps.findLast(({ frame }) => isLine(frame))?.frame;
}

/**
 * The steps to what a branch of a top-down tree becomes once cells are placed differently.
 * A frame that is then left out gives way to the nearest one above it.
 */
export function stepsOncePlaced(profile: Profile, branch: Branch, place: Placing): Step[] {
  let leaf = branch;
  while (leaf.children.length > 0) leaf = leaf.children[0];
  const heaviest = greatest(leaf.cells ?? [], ({ value }) => value);
  if (!heaviest) return [];
  const placed = [...profile.stepsTo(place(heaviest.cell.path)), leaf.step];
  let reached = 0;
  for (const { key } of branch.steps) {
    const at = placed.findIndex((step, index) => index >= reached && step.key === key);
    if (at >= 0) reached = at + 1;
  }
  return placed.slice(0, reached);
}
