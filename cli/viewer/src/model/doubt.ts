// How far the GPU time of a light run may be from the truth. The sums are those of `profile/src/model/estimate.rs`.

import type { Doubt } from "./data";
import { sum } from "./group";
import type { Cell } from "./profile";

/** The truth lies within this many standard deviations 19 times in 20. */
const DEVIATIONS = 2;

/** Null stands for time that was recorded whole. */
export function together(first: Doubt | null, second: Doubt | null): Doubt | null {
  if (!first || !second) return first ?? second;
  return {
    deviations: first.deviations.map((ns, heap) => ns + second.deviations[heap]),
    unchecked: first.unchecked + second.unchecked,
  };
}

/** A part of a cell's time rests on fewer glimpses than all of it, and so is less sure. */
export function doubtOf(work: { cell: Cell; gpu: number }[]): Doubt | null {
  return work.reduce<Doubt | null>((all, { cell: { estimate }, gpu }) => {
    if (!estimate) return all;
    const share = gpu / Math.max(estimate.gpu, 1);
    const deviations = estimate.deviations.map((ns) => ns * Math.sqrt(share));
    return together(all, { deviations, unchecked: estimate.unchecked * share });
  }, null);
}

/** The relative error of a time. From 1 on, the time is no more than a guess. */
export function errorOf({ deviations, unchecked }: Doubt, gpu: number): number {
  return (DEVIATIONS * Math.sqrt(sum(deviations, (ns) => ns * ns)) + unchecked) / Math.max(gpu, 1);
}
