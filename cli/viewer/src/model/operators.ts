// Totals by operator, by class of kernel, and by collective.

import type { Doubt } from "./data";
import { doubtOf } from "./doubt";
import { groupBy, sum } from "./group";
import type { Attributes, Profile } from "./profile";
import { type Rate, rateOf } from "./rate";
import { deviceWork, type Total } from "./selection";

/** The device work of some cells. */
export interface Work {
  /** The attributes of any one of them. */
  attributes: Attributes;
  count: number;
  gpu: number;
  doubt: Doubt | null;
  rate: Rate;
}

export function workBy(profile: Profile, totals: Total[], keyOf: (of: Attributes) => string | null): Work[] {
  const work = deviceWork(profile, totals);
  return [...groupBy(work, ({ cell }) => keyOf(cell.attributes)).values()].map((own) => ({
    attributes: own[0].cell.attributes,
    count: sum(own, ({ count }) => count),
    gpu: sum(own, ({ gpu }) => gpu),
    doubt: doubtOf(own),
    rate: rateOf(own),
  }));
}
