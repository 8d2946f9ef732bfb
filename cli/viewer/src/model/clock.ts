// How moments are written: as seconds since recording began or, in a history, on the wall clock.

import { scaleLinear } from "d3-scale";
import type { Data } from "./data";
import type { Period } from "./selection";

const [SECOND, MINUTE, HOUR, DAY] = [1e9, 60e9, 3600e9, 86400e9];
/** The distances between the ticks of a wall clock, from the first that a decimal scale would not choose. */
const STEPS = [
  ...[15, 30].map((seconds) => seconds * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
];

/** How many decimals of a second tell a moment from one that is `step` away. */
const decimalsFor = (step: number) => Math.min(3, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));

export class Clock {
  /** The local midnight before the profile's zero, in milliseconds. Null unless it is a history. */
  private readonly midnight: number | null = null;
  /** How long after that midnight the profile's zero is. */
  private readonly phase: number = 0;
  /** The wall clock's zone, as in `UTC+01:00`. */
  readonly zone: string | null = null;

  constructor(wall: Data["clock"]) {
    if (!wall) return;
    const local = wall.origin + wall.zoneOffset * 1000;
    this.midnight = Math.floor(local / (DAY / 1e6)) * (DAY / 1e6);
    this.phase = Math.round((local - this.midnight) * 1e6);
    const offset = new Date(Math.abs(wall.zoneOffset) * 1000).toISOString().slice(11, 16);
    this.zone = wall.zoneOffset === 0 ? "UTC" : `UTC${wall.zoneOffset < 0 ? "-" : "+"}${offset}`;
  }

  /** A moment, cut to what `write` gives of it. */
  round(ns: number, step: number): number {
    const unit = 10 ** (9 - decimalsFor(step));
    return Math.max(this.zone ? -unit : 0, Math.round((ns + this.phase) / unit) * unit - this.phase);
  }

  /** A moment as `--from` takes it, with enough figures to tell it from one that is `step` away. */
  write(ns: number, step: number): string {
    const decimals = decimalsFor(step);
    if (this.midnight === null) return `${(ns / 1e9).toFixed(decimals)} s`;
    const date = new Date(this.midnight + Math.round((this.round(ns, step) + this.phase) / 1e6));
    return date
      .toISOString()
      .replace("T", " ")
      .slice(0, decimals ? 20 + decimals : 19);
  }

  /** About `most` round moments in a period, each with its label. */
  ticks({ from, to }: Period, most: number): { time: number; label: string }[] {
    let times = scaleLinear([from + this.phase, to + this.phase], []).ticks(most);
    let step = times[1] - times[0] || (this.zone ? to - from : times[0]);
    if (this.zone && step > 10 * SECOND) {
      const least = (to - from) / most;
      step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
      const [first, last] = [Math.ceil((from + this.phase) / step), Math.floor((to + this.phase) / step)];
      times = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
    }
    return times.map((time, index) => {
      const text = this.write(time - this.phase, step);
      // The date is given at the first tick of each day.
      const isNewDay = index === 0 || Math.floor(time / DAY) !== Math.floor(times[index - 1] / DAY);
      const label = this.zone ? text.slice(isNewDay ? 5 : 11, step >= MINUTE ? 16 : undefined) : text;
      return { time: time - this.phase, label };
    });
  }
}
