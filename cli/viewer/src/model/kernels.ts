// Totals by kernel, wherever it was launched.

import type { Doubt, Shape } from "./data";
import { doubtOf } from "./doubt";
import { groupBy, sum } from "./group";
import type { Profile, Step } from "./profile";
import { deviceWork, type Total } from "./selection";

export const PERCENTILES = [50, 90, 99];

export interface Kernel {
  step: Step;
  shape: Shape | null;
  count: number;
  gpu: number;
  doubt: Doubt | null;
  bytes: number;
  mean: number;
  min: number;
  max: number;
  /** Empty where durations are not known. */
  percentiles: number[];
}

/** Distributions are kept for the whole run only, so they are of use only where `totals` cover that. */
export function kernels(profile: Profile, totals: Total[], byShape: boolean, wholeRun: boolean): Kernel[] {
  const work = deviceWork(profile, totals);
  return [...groupBy(work, ({ cell }) => cell.operation)].flatMap(([operation, named]) =>
    [...groupBy(named, ({ cell }) => (byShape ? cell.shape : null))].map(([shape, own]) => {
      const [count, gpu] = [sum(own, (total) => total.count), sum(own, (total) => total.gpu)];
      const max = own.reduce((most, total) => Math.max(most, total.max), 0);
      const min = own.reduce((least, total) => Math.min(least, total.min), max);
      const bins = wholeRun ? distribution(own) : [];
      const timed = sum(bins, ([, inBin]) => inBin);
      const percentile = (percent: number) => {
        let left = Math.ceil((timed * percent) / 100);
        const [middle] = bins.find(([, inBin]) => (left -= inBin) <= 0) ?? [max];
        return Math.min(max, Math.max(min, middle));
      };
      return {
        step: profile.operations[operation],
        shape,
        count,
        gpu,
        doubt: doubtOf(own),
        bytes: sum(own, (total) => total.bytes),
        mean: Math.floor(gpu / (timed || count || 1)),
        min,
        max,
        percentiles: timed > 0 ? PERCENTILES.map(percentile) : [],
      };
    }),
  );
}

/** The middle of each bin and the operations in it, shortest first. */
function distribution(totals: Total[]): [number, number][] {
  const counts = new Map<number, number>();
  for (const { cell } of totals) {
    const { middle, count } = cell.process.bins;
    for (let bin = cell.firstBin; bin < cell.endBin; bin++) {
      counts.set(middle[bin], (counts.get(middle[bin]) ?? 0) + count[bin]);
    }
  }
  return [...counts].sort(([a], [b]) => a - b);
}
