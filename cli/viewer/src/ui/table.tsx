// Tables that sort by any column, and what goes in their cells.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Doubt, Metric, Unit } from "../model/data";
import { errorOf } from "../model/doubt";
import { capitalised, count, exact, percent, plusOrMinus, quantity } from "../model/format";

/** How many rows are drawn at first, and added on request. */
export const PAGE = 100;

export interface Column<Row> {
  title: string;
  /** What tells it from the others, if its title may change. */
  id?: string;
  /** What rows are sorted by. */
  key: (row: Row) => number | string;
  show: (row: Row) => ComponentChildren;
  look: "text" | "number" | "share";
  hint?: (row: Row) => string;
}

export interface Order {
  /** The id of the column, or its title. */
  column: string;
  descending: boolean;
}

const idOf = <Row,>({ id, title }: Column<Row>) => id ?? title;

export function textColumn<Row>(
  title: string,
  key: (row: Row) => string,
  show: Column<Row>["show"] = key,
): Column<Row> {
  return { title, key, show, look: "text" };
}

export function nameColumn<Row>(title: string, nameOf: (row: Row) => string): Column<Row> {
  return textColumn(title, nameOf, (row) => (
    <div class="name" title={nameOf(row)}>
      {nameOf(row)}
    </div>
  ));
}

/** Null stands for a figure that is not known. */
export function numberColumn<Row>(
  title: string,
  unit: Unit,
  valueOf: (row: Row) => number | null,
): Column<Row> {
  const words = (format: typeof exact, otherwise: string) => (row: Row) => {
    const value = valueOf(row);
    return value === null ? otherwise : format(value, unit);
  };
  return {
    title,
    key: (row) => valueOf(row) ?? -1,
    show: words(quantity, "–"),
    hint: words(exact, ""),
    look: "number",
  };
}

interface Doubted {
  doubt: Doubt | null;
}

/** The error that follows `gpu` nanoseconds, if they are an estimate. */
function PlusOrMinus({ doubt, gpu }: Doubted & { gpu: number }) {
  return doubt && <span class="note"> {plusOrMinus(errorOf(doubt, gpu))}</span>;
}

/** Only GPU time has a known error. */
const hasErrors = (metric: Metric) => metric.name === "gpu-time";

/** A figure outside a column. An estimate is followed by its error. */
export function Figure({
  metric,
  of: { value, doubt },
}: {
  metric: Metric;
  of: Doubted & { value: number };
}) {
  return (
    <>
      {quantity(value, metric.unit)}
      {hasErrors(metric) && <PlusOrMinus doubt={doubt} gpu={value} />}
    </>
  );
}

/** A column of GPU time. An estimate is followed by its error. */
export function gpuColumn<Row extends Doubted>(
  title: string,
  valueOf: (row: Row) => number | null,
): Column<Row> {
  const column = numberColumn(title, "nanoseconds", valueOf);
  const show = (row: Row) => {
    const gpu = valueOf(row);
    return (
      <>
        {column.show(row)}
        {gpu !== null && <PlusOrMinus doubt={row.doubt} gpu={gpu} />}
      </>
    );
  };
  return { ...column, show };
}

export function metricColumn<Row extends Doubted>(
  metric: Metric,
  valueOf: (row: Row) => number,
): Column<Row> {
  const title = capitalised(metric.title);
  const column = hasErrors(metric) ? gpuColumn(title, valueOf) : numberColumn(title, metric.unit, valueOf);
  return { ...column, id: "metric" };
}

export function shareColumn<Row>(whole: number, key: (row: Row) => number): Column<Row> {
  return { title: "Share", key, show: (row) => <Share part={key(row)} whole={whole} />, look: "share" };
}

export function Share({ part, whole }: { part: number; whole: number }) {
  return (
    <span class="meter">
      <span>{percent(part, whole, 1)}</span>
      <i>
        <i style={{ width: `${(100 * part) / Math.max(whole, 1)}%` }} />
      </i>
    </span>
  );
}

/** The order that the user chose, for as long as its column is there. Otherwise it is that of the column at `usual`. */
export function orderFor<Row>(columns: Column<Row>[], chosen: Order | null, usual = 1): Order {
  if (chosen && columns.some((column) => idOf(column) === chosen.column)) return chosen;
  return { column: idOf(columns[usual]), descending: columns[usual].look !== "text" };
}

export function sorted<Row>(rows: Row[], columns: Column<Row>[], { column, descending }: Order): Row[] {
  const { key } = columns.find((one) => idOf(one) === column) ?? columns[0];
  const collator = new Intl.Collator("en", { numeric: true });
  return rows.toSorted((first, second) => {
    const [a, b] = descending ? [key(second), key(first)] : [key(first), key(second)];
    return typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b));
  });
}

export function Head<Row>(props: { columns: Column<Row>[]; order: Order; onOrder: (order: Order) => void }) {
  const { columns, order, onOrder } = props;
  return (
    <thead>
      <tr>
        {columns.map((one) => {
          const [{ title, look }, column] = [one, idOf(one)];
          const isSorted = column === order.column;
          return (
            <th
              key={title}
              class={look}
              aria-sort={isSorted ? (order.descending ? "descending" : "ascending") : undefined}
            >
              <button
                onClick={() =>
                  onOrder({ column, descending: isSorted ? !order.descending : look !== "text" })
                }
              >
                {title}
              </button>
            </th>
          );
        })}
      </tr>
    </thead>
  );
}

export function Cells<Row>({ columns, row }: { columns: Column<Row>[]; row: Row }) {
  return (
    <>
      {columns.map(({ title, look, hint, show }) => (
        <td key={title} class={look} data-title={title} title={hint?.(row)}>
          {show(row)}
        </td>
      ))}
    </>
  );
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** The column that it is sorted by at first. */
  by?: number;
  limit?: number;
}

export function Table<Row>({ label, columns, rows, by = 1, limit = PAGE }: TableProps<Row>) {
  const [chosen, setOrder] = useState<Order | null>(null);
  const order = orderFor(columns, chosen, by);
  const [shown, setShown] = useState(limit);
  return (
    <div class="scroller">
      <table class="rows" aria-label={label}>
        <Head columns={columns} order={order} onOrder={setOrder} />
        <tbody>
          {sorted(rows, columns, order)
            .slice(0, shown)
            .map((row, index) => (
              <tr key={index}>
                <Cells columns={columns} row={row} />
              </tr>
            ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button class="link more" onClick={() => setShown(shown + PAGE)}>
          Show more ({count(rows.length - shown)} left)
        </button>
      )}
    </div>
  );
}
