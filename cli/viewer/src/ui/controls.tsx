// The filters, which apply everywhere, and the options of the views.

import { batch, computed } from "@preact/signals";
import { capitalised, duration } from "../model/format";
import { distinct } from "../model/group";
import { withDescendants } from "../model/layers";
import type { Filter, Period } from "../model/selection";
import * as state from "../state";
import { Check } from "./parts";

const MOST_LOOPS = 4;

const layers = computed(() => {
  const model = state.profile.value.data.verdict.layers?.model;
  const names = model ? withDescendants(model).flatMap(({ members }) => members) : [];
  return names.sort(new Intl.Collator("en", { numeric: true }).compare);
});
const phases = computed(() => distinct(state.profile.value.attributes.flatMap(({ phase }) => phase ?? [])));

export function Filters() {
  const { profile, processes, verdict } = state.scope.value;
  const [period, grid] = [state.period.value, state.grid.value];
  const devices = processes.flatMap(({ devices }) => devices.filter(({ uses }) => uses > 0));
  const threads = processes.flatMap(({ threads, cells }) =>
    distinct(cells.thread).map((thread) => threads[thread]),
  );
  return (
    <div class="filters">
      <Choice name="process" options={profile.data.processes.map(({ label }) => label)} />
      <Choice name="thread" options={threads} />
      <Choice name="device" options={devices.map(({ label }) => label)} />
      <Choice name="range" options={profile.ranges} />
      {layers.value.length > 0 && <Choice name="layer" options={layers.value} />}
      {phases.value.length > 0 && <Choice name="phase" options={phases.value} />}
      <span class="period" role="status" aria-label="Period">
        {period ? (
          <>
            <b>
              {state.clock.value.write(period.from, grid.grain)} –{" "}
              {state.clock.value.write(period.to, grid.grain)}
            </b>{" "}
            ({duration(period.to - period.from)})
          </>
        ) : (
          "Drag on the chart to choose a period"
        )}
        {state.clock.value.zone && ` · ${state.clock.value.zone}`}
      </span>
      <Loops loops={verdict.steadyPeriods} />
      <button disabled={!state.isFiltered.value} onClick={state.clearFilters}>
        Reset
      </button>
    </div>
  );
}

/** The time between two loops is not steady, so each of several is chosen by itself. */
function Loops({ loops }: { loops: Period[] }) {
  const grid = state.grid.value;
  const choose = ({ from, to }: Period) => (state.brush.value = grid.cover(from, Math.min(to, grid.end)));
  const longest = loops.toSorted((a, b) => b.to - b.from - (a.to - a.from)).slice(0, MOST_LOOPS);
  return (
    <>
      {loops.map(
        (loop, index) =>
          longest.includes(loop) && (
            <button key={index} onClick={() => choose(loop)}>
              Steady state{loops.length > 1 && ` ${index + 1}`}
            </button>
          ),
      )}
    </>
  );
}

function Choice({ name, options }: { name: keyof Filter; options: string[] }) {
  const chosen = state.filter.value[name];
  const all = distinct([...options, chosen]).filter(Boolean);
  const choose = (value: string) => {
    if (name === "process") state.chooseProcess(value);
    else state.filter.value = { ...state.filter.value, [name]: value };
  };
  return (
    <label class={chosen ? "choice set" : "choice"}>
      {capitalised(name)}
      <select
        aria-label={capitalised(name)}
        value={chosen}
        disabled={all.length === 0}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        <option value="">{all.length > 0 ? "all" : "none"}</option>
        {all.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

export function ViewOptions() {
  const [tab, metric] = [state.tab.value, state.metric.value];
  const hasMetric = !["Operators", "Kernels", "Memory"].includes(tab);
  const isFlame = tab === "Flame graph";
  const hasFrames = isFlame
    ? !state.isFlameByLayer.value
    : ["Top-down", "Bottom-up", "Source", "Memory"].includes(tab);
  const showLayers = (isOn: boolean) =>
    batch(() => {
      state.byLayer.value = isOn;
      state.zoom.value = [];
    });
  return (
    <div class="options">
      {hasFrames && (
        <Check
          choice={state.allFrames}
          onChange={state.showAllFrames}
          hint="Show the frames of interpreters, dispatchers and drivers too"
        >
          All frames
        </Check>
      )}
      {isFlame && state.tabs.value.includes("Layers") && (
        <Check
          choice={state.byLayer}
          onChange={showLayers}
          hint="Show the model's layers and operators in place of call paths"
        >
          By layer
        </Check>
      )}
      {hasMetric && (
        <label class="choice">
          Metric
          <select
            aria-label="Metric"
            value={metric.name}
            onChange={(event) => (state.metricName.value = event.currentTarget.value)}
          >
            {distinct([...state.metrics.value, metric]).map(({ name, title }) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
        </label>
      )}
      <input
        type="search"
        aria-label="Search"
        placeholder="Search functions, files, kernels"
        value={state.typed}
        onInput={(event) => (state.typed.value = event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Escape" && !state.typed.value && event.currentTarget.blur()}
      />
    </div>
  );
}
