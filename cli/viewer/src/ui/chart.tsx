// Busy share, memory and ranges over time. Dragging on it chooses a period.

import { computed, useSignal } from "@preact/signals";
import { scaleLinear } from "d3-scale";
import { area, curveStepAfter, line } from "d3-shape";
import { bytes, count, counted, percent } from "../model/format";
import { busyShare, chosenShare, type Lane, lanes, memoryLevel } from "../model/series";
import { brush, filter, grid, live, scope } from "../state";
import { Axis } from "./axis";
import { useWidth } from "./width";

const MAX_LANES = 4;
/** A press that moves less than this many pixels is a click. */
const LEAST_DRAG = 4;

interface Track {
  name: string;
  look: "busy" | "memory" | "range" | "mark";
  series: Float64Array;
  /** The value at the top of the track. */
  top: number;
  /** The part of `series` that the chosen threads and ranges account for. */
  chosen?: Float64Array;
  work?: Float64Array;
  describe: (value: number) => string;
}

const allLanes = computed(() => lanes(scope.value, grid.value));

/** The lanes that there is room for, in the order in which they begin. A live page prefers the latest. */
function chief(all: Lane[]): Lane[] {
  const isActive = ({ series, work }: Lane) => series.map((value, at) => Number(value + work[at] > 0));
  const merit = (lane: Lane) =>
    lane.name === filter.value.range ? grid.value.columns : live.value ? isActive(lane).lastIndexOf(1) : 0;
  const ranked = all.map((lane) => ({ lane, merit: merit(lane) })).sort((a, b) => b.merit - a.merit);
  const begins = (lane: Lane) => (lane.isMark ? -1 : isActive(lane).indexOf(1));
  return ranked
    .slice(0, MAX_LANES)
    .map(({ lane }) => lane)
    .sort((a, b) => begins(a) - begins(b));
}

const tracks = computed((): Track[] => {
  const series = busyShare(scope.value, grid.value);
  const chosen = scope.value.limitsPaths ? chosenShare(scope.value, grid.value, series) : undefined;
  const all: Track[] = [{ name: "GPU busy", look: "busy", series, top: 1, chosen, describe: share }];
  for (const [space, name] of [
    ["tensorMemory", "Tensors"],
    ["deviceMemory", "GPU memory"],
    ["pinnedMemory", "Pinned memory"],
    ["hostMemory", "Host memory"],
  ] as const) {
    const series = memoryLevel(scope.value, grid.value, space);
    if (series?.some(Boolean))
      all.push({ name, look: "memory", series, top: Math.max(...series), describe: bytes });
  }
  for (const { name, isMark, series, work } of chief(allLanes.value)) {
    const top = isMark ? Math.max(...series) : 1;
    all.push({ name, look: isMark ? "mark" : "range", series, top, work, describe: isMark ? count : share });
  }
  return all;
});

const share = (value: number) => percent(Math.round(value * 1000), 1000);
const heightOf = ({ look }: Track) => ({ busy: 52, memory: 28, range: 12, mark: 12 })[look];

export function Chart() {
  const [plot, width] = useWidth();
  const pointer = useSignal<number | null>(null);
  const pressed = useSignal<number | null>(null);
  const x = scaleLinear([grid.value.origin, grid.value.end], [0, width]);
  const offset = (event: PointerEvent) => event.clientX - (plot.current?.getBoundingClientRect().left ?? 0);
  const dragged = (from: number | null, to: number | null) =>
    from !== null && to !== null && Math.abs(to - from) >= LEAST_DRAG
      ? grid.value.cover(x.invert(from), x.invert(to))
      : null;

  const shown = dragged(pressed.value, pointer.value) ?? brush.value;
  const column = pointer.value === null ? null : grid.value.column(x.invert(pointer.value));
  const { steadyFrom } = scope.value.verdict;
  const hidden = allLanes.value.length - MAX_LANES;
  return (
    <div class="chart">
      <div class="legend">
        {tracks.value.map((track, index) => (
          <div key={index} class={`track ${track.look}`} style={{ height: `${heightOf(track)}px` }}>
            <span title={track.name}>{track.name}</span>
            <b>
              {column !== null
                ? track.describe(track.series[column])
                : heightOf(track) > 12 && `0–${track.describe(track.top)}`}
            </b>
          </div>
        ))}
        {hidden > 0 && <div class="track">and {counted(hidden, "more range")}</div>}
      </div>
      <div
        class="plot"
        ref={plot}
        tabIndex={0}
        role="application"
        aria-label="Time chart. Arrow keys move the period, Shift and arrow keys resize it, Escape clears it"
        onKeyDown={onKeyDown}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          pressed.value = offset(event);
        }}
        onPointerMove={(event) => (pointer.value = offset(event))}
        onPointerLeave={() => (pointer.value = null)}
        onPointerCancel={() => (pressed.value = null)}
        onPointerUp={(event) => {
          if (pressed.value !== null) brush.value = dragged(pressed.value, offset(event));
          pressed.value = null;
        }}
      >
        {tracks.value.map((track, index) => (
          <Drawing key={index} track={track} width={width} />
        ))}
        <Axis scale={x} most={grid.value.columns} />
        {steadyFrom !== null && (
          <div class="startup" style={{ width: `${x(steadyFrom)}px` }}>
            {x(steadyFrom) > 60 && "start-up"}
          </div>
        )}
        {shown && (
          <div
            class="brush"
            style={{ left: `${x(shown.from)}px`, width: `${x(shown.to) - x(shown.from)}px` }}
          />
        )}
        {pointer.value !== null && <div class="cursor" style={{ left: `${pointer.value}px` }} />}
      </div>
    </div>
  );
}

function onKeyDown(event: KeyboardEvent) {
  const { origin, end, grain } = grid.value;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape" && brush.value) {
    event.preventDefault();
    brush.value = null;
  }
  if (!direction) return;
  event.preventDefault();
  const step = grain * Math.ceil((end - origin) / grain / 32);
  const { from, to } = brush.value ?? {
    from: origin - direction * step,
    to: origin + (1 - direction) * step,
  };
  if (event.shiftKey && brush.value) {
    brush.value = grid.value.cover(from, Math.max(from, to + direction * step - 1));
  } else {
    const move = Math.min(Math.max(direction * step, origin - from), end - to);
    brush.value = grid.value.cover(from + move, to + move - 1);
  }
}

function Drawing({ track, width }: { track: Track; width: number }) {
  const { look, series, chosen, work, top } = track;
  const [height, step] = [heightOf(track), width / series.length];
  const y = scaleLinear([0, top], [height, 1]);
  const steps = (values: Float64Array, look: string) => {
    const points = [...values, values[values.length - 1]].map((value, at): [number, number] => [
      at * step,
      y(value),
    ]);
    return (
      <g class={look}>
        <path class="area" d={area().y0(height).curve(curveStepAfter)(points) ?? ""} />
        <path class="edge" d={line().curve(curveStepAfter)(points) ?? ""} />
      </g>
    );
  };
  const blocks = () =>
    [...series].map((value, at) => {
      const inset = look === "mark" ? Math.max(0, step - 2) / 2 : 0;
      const opacity = 0.2 + (0.55 * value) / top;
      return (
        value > 0.005 && (
          <rect key={at} x={at * step + inset} width={step - 2 * inset} height={height} opacity={opacity} />
        )
      );
    });
  return (
    <svg class={`track ${look}`} width={width} height={height} aria-hidden="true">
      {look === "range" || look === "mark" ? blocks() : steps(series, chosen ? "rest" : "")}
      {chosen && steps(chosen, "")}
      {[...(work ?? [])].map(
        (done, at) =>
          done > 0 &&
          series[at] === 0 && (
            <rect key={at} class="work" x={at * step} y={height / 2 - 1} width={step} height={2} />
          ),
      )}
    </svg>
  );
}
