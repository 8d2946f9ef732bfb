// What `profile/src/report/page` writes. Times are nanoseconds on the profile's clock, and numbers named after a table
// are indices into it.

export interface Data {
  name: string;
  narrowed: boolean;
  start: number;
  end: number;
  /** For a history: its zero in milliseconds since the Unix epoch, and how many seconds its zone is ahead of UTC. */
  clock: { origin: number; zoneOffset: number } | null;
  timelineCommand: string | null;
  verdict: Verdict;
  processes: Process[];
  metrics: Metric[];
  /** Path 0 is the root. `parent` and `readable` are to be subtracted from a path's own index. */
  paths: { parent: number[]; readable: number[]; frame: number[] };
  frames: Frame[];
  files: SourceFile[];
  operations: Operation[];
  leads: { label: string; frame: number | null }[];
  holders: Holder[];
  shapes: Shape[];
  /** Each text is an index into `words`. */
  attributes: (Record<AttributeName, number | null> & { busBytes: number })[];
  words: string[];
}

export type AttributeName = "layer" | "phase" | "operator" | "inputs" | "class" | "collective";

/** What a live page is sent. */
export interface Update {
  data: Data;
  seconds: number;
  ended: boolean;
}

export interface Verdict {
  findings: Finding[];
  warnings: string[];
  steadyFrom: number | null;
  /** The stretches of the steady state, in order. There are none if the run has no stages. */
  steadyPeriods: { from: number; to: number }[];
  steps: { name: string; count: number; wall: number } | null;
  counted: Counted[];
  layers: Folding | null;
}

/** How a model's layers are folded, going by their GPU time in the whole run. */
export interface Folding {
  /** The start of their names that all layers share, which the labels leave out. */
  prefix: string;
  model: LayerGroup;
}

/** One layer, or several that have the same place in the members of a list. */
export interface LayerGroup {
  label: string;
  note: string;
  standsOut: boolean;
  members: string[];
  children: LayerGroup[];
}

/** A kernel that has hardware counters. Each is a level, or an amount for each second. */
export interface Counted {
  name: string;
  full: string;
  gpu: number;
  verdict: string | null;
  counters: { label: string; unit: string; value: number }[];
}

export interface Finding {
  title: string;
  evidence: string;
  advice: string;
  line: string;
  /** That line's place in `Data.frames`. */
  frame: number | null;
  path: number;
  stake: number;
  /** The process that it is about, if it is about one. */
  process: number | null;
}

export type Unit = "nanoseconds" | "bytes" | "count";
export type Field = "count" | "gpu" | "bytes" | "idle" | "wait" | "queued" | "host";

export interface Metric {
  name: string;
  title: string;
  unit: Unit;
  field: Field;
  kinds: string[];
}

export interface Frame {
  name: string;
  full?: string;
  file?: number;
  line?: number;
  module?: string;
  role: "own" | "library" | "folded" | "range" | "marker";
}

export interface SourceFile {
  path: string;
  own: boolean;
  lines: Record<string, string>;
  absent: string | null;
  changed: boolean;
}

export interface Operation {
  kind: string;
  name: string;
  full: string;
  onDevice: boolean;
  /** It is a kernel that was run alone. */
  serialised: boolean;
}

export interface Shape {
  grid: number[];
  block: number[];
  registers: number;
  shared: number;
  occupancy: number;
}

export interface Accounting {
  submitted: number;
  attributed: number;
  failed: number;
  unfinished: number;
  lost: number | null;
  unmatched: number;
  untimed: number;
}

export interface Process {
  label: string;
  merged: number;
  host: string;
  command: string;
  state: "complete" | "running" | "cut short";
  start: number;
  end: number;
  accounting: Accounting;
  verdict: Verdict;
  threads: string[];
  devices: { label: string; name: string; uses: number }[];
  usage: { device: number; bucket: number; busy: number; idle: number }[];
  usageWidth: number;
  rowWidth: number;
  /** A cell's rows and bins follow those of the cell before it; `rows` and `bins` say how many it has. */
  cells: Record<"path" | "operation" | "lead" | "thread" | "attributes" | "rows" | "bins", number[]> &
    Record<"shape" | "device", (number | null)[]> & {
      flops: (Flops | null)[];
      estimate: (Estimate | null)[];
    };
  rows: Record<Field | "bucket" | "min" | "max", number[]>;
  bins: { middle: number[]; count: number[] };
  tensorMemory: Memory | null;
  deviceMemory: Memory | null;
  pinnedMemory: Memory | null;
  hostMemory: Memory | null;
}

/** What is in doubt about some GPU time in a light run, in nanoseconds. Unlike an error, it can be added up. */
export interface Doubt {
  /** How much each heap of glimpses differs from its neighbours. */
  deviations: number[];
  /** Time that rests on a single glimpse. */
  unchecked: number;
}

/** The doubt about all `gpu` nanoseconds of a cell. */
export interface Estimate extends Doubt {
  gpu: number;
}

/** `count` kernels did `total` floating-point operations, on a device that can do `peak` in a second. */
export interface Flops {
  total: number;
  count: number;
  estimated: boolean;
  peak: number | null;
}

export type Space = "tensorMemory" | "deviceMemory" | "pinnedMemory" | "hostMemory";

export interface Peak {
  peakBytes: number;
  peakTime: number;
  reservedBytes: number | null;
  /** The part of the peak that lay in no framework's pool. */
  outsidePools: number;
  atPeak: Held[];
}

export interface Memory extends Peak, Record<"leaks" | "cached" | "live", Held[]> {
  allocations: number;
  frees: number;
  unmatchedFrees: number;
  failed: number;
  lostRecords: number;
  /** What leaked on all paths; null if no process was seen to exit, and no tensors piled up. */
  leaked: { bytes: number; count: number } | null;
  /** A null device stands for memory that the driver may put on any of several. */
  devices: (Peak & { device: string | null })[];
  failures: Failure[];
  /** A sentence about each pool whose blocks were not recorded. */
  unseenPools: string[];
  history: History | null;
  levels: { from: number; to: number; max: number; last: number }[];
}

/** A line with the call by which it allocates, or a framework's pool. `frame` and `caller` are frames. */
export interface Holder {
  label: string;
  frame: number | null;
  caller: number | null;
  call: string;
  isPool: boolean;
}

export interface Held {
  cell: number;
  holder: number;
  bytes: number;
  count: number;
  category?: string;
  /** Present if it piled up as the program worked, as in "gains 12 MiB a step". */
  growth?: string;
}

/** An allocation that failed, and what was in memory then. */
export interface Failure extends Held {
  time: number;
  isTrial: boolean;
  state: string | null;
  holders: Held[];
}

/** Bucket 0 begins at `start`, and each is `width` wide. */
export interface History {
  start: number;
  end: number;
  width: number;
  tracks: Track[];
}

/** What a cell held at last, and by how much that had changed in each time bucket. */
export interface Track {
  cell: number;
  holder: number;
  last: number;
  changes: [bucket: number, bytes: number][];
}
