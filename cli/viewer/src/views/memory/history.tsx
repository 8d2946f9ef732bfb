// Memory over time, stacked by holder. A click on a moment shows who held it.

import { scaleLinear } from "d3-scale";
import { area, curveStepAfter, line } from "d3-shape";
import { useMemo } from "preact/hooks";
import type { History } from "../../model/data";
import { bytes, duration } from "../../model/format";
import { sum } from "../../model/group";
import { type Band, Columns, sizeOf } from "../../model/holdings";
import * as state from "../../state";
import { Axis } from "../../ui/axis";
import { Card } from "../../ui/parts";
import { useWidth } from "../../ui/width";
import { HolderName, HolderTable } from "./holders";
import { cellOf, inProcess, isChosen, isNarrowed, type Tracked } from "./tracked";

const HEIGHT = 180;
/** The style sheet has a colour for each. */
const MAX_BANDS = 7;

const lookOf = ({ holder }: Band, index: number) => (holder ? `band-${index}` : "band-others");

export function OverTime({ tracked, history }: { tracked: Tracked; history: History }) {
  const [plot, width] = useWidth();
  const [scope, isFound, grid] = [state.scope.value, state.isFound.value, state.grid.value];
  const { columns, tracks, bands } = useMemo(() => {
    const columns = new Columns(history, { from: grid.origin, to: grid.end - 1 });
    const tracks = history.tracks.filter(({ cell }) => isChosen(cellOf(tracked, cell)));
    return { columns, tracks, bands: columns.bands(scope.profile, tracks, MAX_BANDS) };
  }, [history, scope, isFound, grid]);

  const stacked = (count: number) =>
    Array.from({ length: columns.count }, (_, column) =>
      sum(bands.slice(0, count), ({ levels }) => levels[column]),
    );
  // A bucket's highest level is known only for all holders together.
  const highs = isNarrowed() ? null : stacked(bands.length);
  for (const { from, max } of tracked.memory.levels) {
    if (highs && from >= columns.startOf(0) && from < columns.startOf(columns.count))
      highs[columns.at(from)] = Math.max(highs[columns.at(from)], max);
  }
  const top = Math.max(...(highs ?? stacked(bands.length)));
  const x = scaleLinear([grid.origin, grid.end], [0, width]);
  const y = scaleLinear([0, top || 1], [HEIGHT, 1]);
  const points = (levels: number[]) =>
    [...levels, levels[levels.length - 1]].map((level, at): [number, number] => [
      x(columns.startOf(at)),
      y(level),
    ]);

  const chosen = state.moment.value === null ? null : columns.at(state.moment.value);
  const choose = (time: number) =>
    (state.moment.value = Math.round(columns.startOf(columns.at(time)) + columns.width / 2));
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) choose(columns.startOf(chosen === null ? 0 : chosen + step));
    else if (event.key === "Escape" && chosen !== null) state.moment.value = null;
    else return;
    event.preventDefault();
  };
  const held = (column: number) =>
    tracks
      .map((track) => ({
        ...track,
        cell: cellOf(tracked, track.cell),
        bytes: columns.heldAt(track, column),
        count: 0,
      }))
      .filter(({ bytes }) => bytes > 0);
  const blocks = chosen === null ? [] : held(chosen);

  return (
    <Card title="Over time" note={`Click a moment to see who held it${inProcess(tracked)}`}>
      <div class="chart">
        <div class="scale" style={{ height: `${HEIGHT}px` }}>
          <span>{bytes(top)}</span>
          <span>{bytes(top / 2)}</span>
          <span>0</span>
        </div>
        <div
          class="plot"
          ref={plot}
          tabIndex={0}
          role="application"
          aria-label="Memory over time. Arrow keys move the moment, Escape clears it"
          onKeyDown={onKeyDown}
          onClick={(event) =>
            choose(x.invert(event.clientX - event.currentTarget.getBoundingClientRect().left))
          }
        >
          <svg class="track stack" width={width} height={HEIGHT} aria-hidden="true">
            {bands
              .map((band, index) => (
                <path
                  key={index}
                  class={lookOf(band, index)}
                  d={area().y0(HEIGHT).curve(curveStepAfter)(points(stacked(index + 1))) ?? ""}
                />
              ))
              .reverse()}
            {highs && <path class="edge" d={line().curve(curveStepAfter)(points(highs)) ?? ""} />}
          </svg>
          <Axis scale={x} most={grid.columns} />
          {chosen !== null && (
            <div
              class="moment"
              style={{
                left: `${x(columns.startOf(chosen))}px`,
                width: `${x(grid.origin + columns.width)}px`,
              }}
            />
          )}
        </div>
      </div>
      <div class="key">
        {bands.map((band, index) => (
          <span key={index} class="step">
            <i class={`swatch ${lookOf(band, index)}`} />
            {band.holder ? <HolderName holder={band.holder} /> : "all others"}
          </span>
        ))}
        {highs && (
          <span class="step">
            <i class="stroke" /> the most in each {duration(columns.width)}
          </span>
        )}
      </div>
      {chosen !== null && (
        <section aria-label="Held at the moment">
          <div class="heading ruled">
            <h2>
              {bytes(sizeOf(blocks))} held at {state.clock.value.write(columns.endOf(chosen), columns.width)}
              {isNarrowed() && " on the chosen paths"}
            </h2>
            <button onClick={() => (state.moment.value = null)}>Close</button>
          </div>
          {blocks.length > 0 && <HolderTable label="Holders at the moment" blocks={blocks} />}
        </section>
      )}
    </Card>
  );
}
