// Each kernel, copy and fill, wherever it was launched.

import { bandwidth, percent } from "../model/format";
import { sum } from "../model/group";
import { type Kernel, kernels, PERCENTILES } from "../model/kernels";
import * as state from "../state";
import { Card, Check, Nothing, StepName } from "../ui/parts";
import { type Column, gpuColumn, numberColumn, shareColumn, Table, textColumn } from "../ui/table";
import { Counters } from "./counters";
import { showCallers } from "./trees";

export function Kernels() {
  const [totals, isFound] = [state.totals.value, state.isFound.value];
  const bySize = state.byLaunchSize.value;
  const found = totals.filter(({ cell }) => isFound(cell));
  const rows = kernels(state.profile.value, found, bySize, !state.period.value);
  if (rows.length === 0) return <Nothing what="device work" isSearched={found.length < totals.length} />;

  const time = (title: string, of: (kernel: Kernel) => number | undefined) =>
    numberColumn<Kernel>(title, "nanoseconds", (kernel) => (kernel.max > 0 ? (of(kernel) ?? null) : null));
  const hasPercentiles = rows.some(({ percentiles }) => percentiles.length > 0);
  const columns = [
    textColumn<Kernel>(
      "Kernel or transfer",
      ({ step }) => step.name,
      (kernel) => (
        <button class="step plain" title="Show its callers" onClick={() => showCallers(kernel.step)}>
          <StepName step={kernel.step} />
        </button>
      ),
    ),
    gpuColumn<Kernel>("Total", ({ gpu, max }) => (max > 0 ? gpu : null)),
    shareColumn<Kernel>(
      sum(totals, ({ gpu }) => gpu),
      ({ gpu }) => gpu,
    ),
    numberColumn<Kernel>("Count", "count", ({ count }) => count),
    time("Mean", ({ mean }) => mean),
    ...(bySize
      ? SHAPE_COLUMNS
      : [
          time("Min", ({ min }) => min),
          ...(hasPercentiles ? PERCENTILES : []).map((rank, at) =>
            time(`p${rank}`, ({ percentiles }) => percentiles.at(at)),
          ),
          time("Max", ({ max }) => max),
          ...(rows.some(({ bytes }) => bytes > 0) ? TRANSFER_COLUMNS : []),
        ]),
  ];
  const note = (
    <>
      {!bySize &&
        (hasPercentiles
          ? "Percentiles are right to within 6.25%"
          : "Percentiles are kept for a whole run only")}
      <Check choice={state.byLaunchSize}>By launch size</Check>
    </>
  );
  return (
    <>
      <Counters among={new Set(rows.map(({ step }) => step.full))} />
      <Card title="Device work" note={note}>
        <Table label="Kernels" columns={columns} rows={rows} />
      </Card>
    </>
  );
}

const TRANSFER_COLUMNS: Column<Kernel>[] = [
  numberColumn("Bytes", "bytes", ({ bytes }) => bytes || null),
  {
    title: "Rate",
    look: "number",
    key: ({ bytes, gpu }) => bytes / (gpu || 1),
    show: ({ bytes, gpu }) => bandwidth(bytes, gpu) || "–",
  },
];

function sizeColumn(title: string, field: "grid" | "block"): Column<Kernel> {
  const axes = ({ shape }: Kernel) => shape?.[field].filter(Boolean) ?? [];
  return {
    title,
    look: "number",
    key: (kernel) => axes(kernel).reduce((product, size) => product * size, 1),
    show: (kernel) =>
      axes(kernel)
        .join("×")
        .replace(/(×1)+$/, "") || "–",
  };
}

/** What the driver does not report is stored as 0. */
const known = (value = 0) => (value > 0 ? value : null);

const SHAPE_COLUMNS: Column<Kernel>[] = [
  sizeColumn("Grid", "grid"),
  sizeColumn("Block", "block"),
  numberColumn("Registers", "count", ({ shape }) => known(shape?.registers)),
  numberColumn("Shared", "bytes", ({ shape }) => known(shape?.shared)),
  {
    title: "Occupancy",
    look: "number",
    key: ({ shape }) => shape?.occupancy ?? 0,
    show: ({ shape }) => (shape?.occupancy ? percent(shape.occupancy, 1000) : "–"),
  },
];
