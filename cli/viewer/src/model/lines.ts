// Totals by line of source code.

import type { Doubt, Frame, SourceFile } from "./data";
import { doubtOf, together } from "./doubt";
import { entry, greatest, groupBy, sum } from "./group";
import type { Profile, Step } from "./profile";
import type { Weighed } from "./selection";

/** What one leading line of the user's code did. */
export interface LeadTotal {
  label: string;
  frame?: Frame;
  value: number;
  count: number;
  doubt: Doubt | null;
  /** The operation that counts most, and how many others there are. */
  top: Step;
  others: number;
}

export function leads(profile: Profile, cells: Weighed[]): LeadTotal[] {
  const totals = [...groupBy(cells, ({ cell }) => cell.lead)].map(([lead, own]) => {
    const operations = new Map<number, number>();
    for (const { cell, value } of own)
      operations.set(cell.operation, (operations.get(cell.operation) ?? 0) + value);
    return {
      label: profile.data.leads[lead].label,
      frame: profile.leadOf(own[0].cell),
      value: sum(own, ({ value }) => value),
      count: sum(own, ({ count }) => count),
      doubt: doubtOf(own),
      top: profile.operations[greatest(operations, ([, value]) => value)![0]],
      others: operations.size - 1,
    };
  });
  return totals.sort((a, b) => b.value - a.value);
}

export interface LineTotal {
  /** The function that it is in. */
  name: string;
  value: number;
  count: number;
  doubt: Doubt | null;
}

export interface FileTotal {
  file: SourceFile;
  value: number;
  lines: Map<number, LineTotal>;
}

/** All that was done from or below each line. A line or file that is on a path twice counts once. */
export function files(profile: Profile, cells: Weighed[], keep: (frame: Frame) => boolean): FileTotal[] {
  type Seen<T> = T & { last?: Weighed };
  const totals = new Map<number, Seen<FileTotal>>();
  const targets = profile.data.frames.map((frame): [Seen<FileTotal>, Seen<LineTotal>] | null => {
    const { file, line, name } = frame;
    if (file === undefined || line === undefined || !keep(frame)) return null;
    const total = entry(totals, file, () => ({ file: profile.data.files[file], value: 0, lines: new Map() }));
    return [total, entry(total.lines, line, () => ({ name, value: 0, count: 0, doubt: null }))];
  });
  for (const one of cells) {
    const doubt = doubtOf([one]);
    for (let path = one.cell.path; path > 0; path = profile.parent[path]) {
      const target = targets[profile.frameAt[path]];
      if (!target) continue;
      const [file, line] = target;
      if (file.last !== one) file.value += one.value;
      if (line.last !== one) {
        line.value += one.value;
        line.count += one.count;
        line.doubt = together(line.doubt, doubt);
      }
      file.last = line.last = one;
    }
  }
  return [...totals.values()]
    .filter(({ value }) => value > 0)
    .sort((a, b) => Number(b.file.own) - Number(a.file.own) || b.value - a.value);
}
