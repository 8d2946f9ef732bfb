// The part of a profile that the filters choose, by the rules of the command line's filters.

import type { Field, Memory, Metric, Peak, Process, Space, Verdict } from "./data";
import { greatest, sum } from "./group";
import type { Cell, Profile } from "./profile";

/** Each is a label, or empty for all. */
export type Filter = Record<"process" | "thread" | "device" | "range" | "layer" | "phase", string>;

export interface Period {
  from: number;
  to: number;
}

/** A cell, with its sums over the chosen period. */
export interface Total extends Record<Field | "min" | "max", number> {
  cell: Cell;
}

/** A cell's part in one metric. */
export interface Weighed {
  cell: Cell;
  value: number;
  count: number;
  gpu: number;
}

const NO_PEAK: Peak = { peakBytes: 0, peakTime: 0, reservedBytes: null, outsidePools: 0, atPeak: [] };

/** What a filter chooses, at any time. */
export class Scope {
  readonly processes: Process[];
  readonly cells: Cell[];
  /** Findings and warnings are drawn for each process, and for all together. */
  readonly verdict: Verdict;
  /** It chooses among the cells of a device, whose busy and idle time cannot be split so. */
  readonly limitsPaths: boolean;
  private readonly inRange: Uint8Array | null;

  constructor(
    readonly profile: Profile,
    readonly filter: Filter,
  ) {
    const { process, thread, range, layer, phase } = filter;
    this.processes = profile.data.processes.filter(({ label }) => !process || label === process);
    this.inRange = range
      ? profile.pathsThrough(({ look, name }) => look === "range" && name === range)
      : null;
    this.cells = this.processes.flatMap(
      (one) => profile.cellsOf.get(one)?.filter((cell) => this.has(cell)) ?? [],
    );
    this.verdict = process && this.processes.length === 1 ? this.processes[0].verdict : profile.data.verdict;
    this.limitsPaths = Boolean(thread || range || layer || phase);
  }

  /** Whether a cell of a chosen process is chosen. A wait or a range belongs to every device. */
  has(cell: Cell): boolean {
    const { thread, layer, phase } = this.filter;
    return (
      (!thread || cell.thread === thread) &&
      (!phase || cell.attributes.phase === phase) &&
      (!layer || `${cell.attributes.layer ?? ""}.`.startsWith(`${layer}.`)) &&
      (cell.device === null || this.hasDevice(cell.device)) &&
      this.inRange?.[cell.path] !== 0
    );
  }

  hasDevice(label: string): boolean {
    return !this.filter.device || label === this.filter.device;
  }

  /** The peak of a memory space, or of the chosen device's part of it. */
  peakOf(memory: Memory): Peak {
    if (!this.filter.device || memory.devices.length === 0) return memory;
    const chosen = memory.devices.filter(({ device }) => device === null || this.hasDevice(device));
    return greatest(chosen, ({ peakBytes }) => peakBytes) ?? NO_PEAK;
  }

  /** The highest such peak of any chosen process, if the space was tracked. */
  highestPeak(space: Space): Peak | undefined {
    const peaks = this.processes.flatMap((process) => (process[space] ? this.peakOf(process[space]) : []));
    return greatest(peaks, ({ peakBytes }) => peakBytes);
  }

  /** How many devices ran work, where each process counts its own. */
  devices(): number {
    const all = this.processes.flatMap(({ devices }) => devices);
    return sum(all, ({ label, uses }) => (this.hasDevice(label) ? uses : 0));
  }

  usageOf(process: Process): Process["usage"] {
    return process.usage.filter(({ device }) => this.hasDevice(process.devices[device].label));
  }

  usage(period: Period | null, processes = this.processes): { busy: number; idle: number } {
    const buckets = processes.flatMap((process) =>
      this.usageOf(process).filter(({ bucket }) =>
        holds(period, process.start + (bucket + 0.5) * process.usageWidth),
      ),
    );
    return { busy: sum(buckets, ({ busy }) => busy), idle: sum(buckets, ({ idle }) => idle) };
  }

  /** The cells that did anything in a period. A time bucket belongs to the period that holds its middle. */
  totals(period: Period | null): Total[] {
    const totals = [];
    for (const cell of this.cells) {
      const { rows, start, rowWidth } = cell.process;
      let total: Total | undefined;
      for (let row = cell.firstRow; row < cell.endRow; row++) {
        if (!holds(period, start + (rows.bucket[row] + 0.5) * rowWidth)) continue;
        total ??= {
          cell,
          count: 0,
          gpu: 0,
          bytes: 0,
          idle: 0,
          wait: 0,
          queued: 0,
          host: 0,
          min: Infinity,
          max: 0,
        };
        total.count += rows.count[row];
        total.gpu += rows.gpu[row];
        total.bytes += rows.bytes[row];
        total.idle += rows.idle[row];
        total.wait += rows.wait[row];
        total.queued += rows.queued[row];
        total.host += rows.host[row];
        total.min = Math.min(total.min, rows.min[row] || Infinity);
        total.max = Math.max(total.max, rows.max[row]);
      }
      if (total) totals.push(total);
    }
    return totals;
  }
}

function holds(period: Period | null, time: number): boolean {
  return !period || (period.from <= time && time < period.to);
}

/** The cells that count towards a metric. */
export function weigh(profile: Profile, totals: Total[], metric: Metric): Weighed[] {
  const counts = profile.data.operations.map(({ kind }) => metric.kinds.includes(kind));
  return totals
    .filter((total) => counts[total.cell.operation] && total[metric.field] > 0)
    .map((total) => ({ cell: total.cell, value: total[metric.field], count: total.count, gpu: total.gpu }));
}

/** A period can hold a part of the gap beside an operation, and not the operation itself. Such totals are left out too. */
export function deviceWork(profile: Profile, totals: Total[]): Total[] {
  return totals.filter(({ cell, count }) => count > 0 && profile.data.operations[cell.operation].onDevice);
}
