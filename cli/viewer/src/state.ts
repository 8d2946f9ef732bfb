// What the user has chosen, and what follows from it. Choices are held as names, so they outlast a live update.

import { batch, computed, signal } from "@preact/signals";
import { Clock } from "./model/clock";
import type { Data, Frame } from "./model/data";
import { sum } from "./model/group";
import { byLayer as layerTree } from "./model/layers";
import { type Cell, matcher, Profile, textMatcher, token } from "./model/profile";
import { type Filter, type Period, Scope, weigh } from "./model/selection";
import { Grid } from "./model/series";
import { type Placing, stepsOncePlaced, topDown } from "./model/tree";

export const TABS = [
  "Overview",
  "Layers",
  "Operators",
  "Flame graph",
  "Top-down",
  "Bottom-up",
  "Kernels",
  "Source",
  "Memory",
] as const;
export type Tab = (typeof TABS)[number];

export const NO_FILTER: Filter = { process: "", thread: "", device: "", range: "", layer: "", phase: "" };

export const data = signal<Data | null>(null);
/** Null in a page that holds its own data. */
export const live = signal<{ seconds: number; state: "live" | "ended" | "disconnected" } | null>(null);
export const paused = signal(false);

export const chosenTab = signal<Tab>("Overview");
export const filter = signal(NO_FILTER);
/** The columns of the chart that are chosen. */
export const brush = signal<Period | null>(null);
/** The moment at which the memory view lists the holders. */
export const moment = signal<number | null>(null);
export const metricName = signal("");
export const allFrames = signal(false);
/** The flame graph is of layers, and not of call paths. */
export const byLayer = signal(false);
export const byShape = signal(false);
export const byLaunchSize = signal(false);
/** The text in the search box. */
export const typed = signal("");
/** The tokens of the steps to the branch that the flame graph is zoomed to. */
export const zoom = signal<string[]>([]);
/** The token of the one operation that the bottom-up view shows, or empty for all. */
export const callersOf = signal("");
export const sourcePlace = signal<{ path: string; line?: number } | null>(null);

export const search = computed(() => typed.value.trim());
/** A chosen period would soon slide out of a live page's data, so it holds the page still. */
export const isHeld = computed(() => paused.value || brush.value !== null);

/** Nothing is drawn before there is data. */
export const profile = computed(() => new Profile(data.value!));
export const clock = computed(() => new Clock(data.value!.clock));
export const scope = computed(() => new Scope(profile.value, filter.value));
export const grid = computed(() => new Grid(scope.value));
/** The chosen period is exactly what the page writes of it, so the same times give `report` the same totals. */
export const period = computed((): Period | null => {
  const written = (time: number) => clock.value.round(time, grid.value.grain);
  return brush.value && { from: written(brush.value.from), to: written(brush.value.to) };
});
export const totals = computed(() => scope.value.totals(period.value));
export const isFiltered = computed(() => period.value !== null || Object.values(filter.value).some(Boolean));

/** The views that the profile has anything for. */
export const tabs = computed(() => {
  const { data, attributes } = profile.value;
  const lacks: Partial<Record<Tab, boolean>> = {
    Layers: data.verdict.layers === null,
    Operators: attributes.every(({ operator, collective }) => operator === null && collective === null),
  };
  return TABS.filter((name) => !lacks[name]);
});
export const tab = computed(() => (tabs.value.includes(chosenTab.value) ? chosenTab.value : "Overview"));

/** The metrics that anything counts towards. */
export const metrics = computed(() => {
  const { data, cellsOf } = profile.value;
  const cells = [...cellsOf.values()].flat();
  return data.metrics.filter(({ kinds, field }) => {
    const counts = data.operations.map(({ kind }) => kinds.includes(kind));
    return cells.some(
      ({ process, operation, firstRow, endRow }) =>
        counts[operation] && process.rows[field].slice(firstRow, endRow).some(Boolean),
    );
  });
});
export const metric = computed(() => {
  const all = profile.value.data.metrics;
  return all.find(({ name }) => name === metricName.value) ?? metrics.value.at(0) ?? all[0];
});
export const weighed = computed(() => weigh(profile.value, totals.value, metric.value));
export const total = computed(() => sum(weighed.value, ({ value }) => value));

function placingFor(showsAll: boolean): Placing {
  const { readable } = profile.value;
  return showsAll ? (path) => path : (path) => readable[path];
}
export const placing = computed(() => placingFor(allFrames.value));

/** Whether the search finds a cell's operation, its layer, its operator, or a frame that is shown on its path. */
export const isFound = computed((): ((cell: Cell) => boolean) => {
  if (!search.value) return () => true;
  const [matches, holds, place] = [matcher(search.value), textMatcher(search.value), placing.value];
  const [paths, operations] = [profile.value.pathsThrough(matches), profile.value.operations.map(matches)];
  const named = new Set(
    profile.value.attributes.filter(({ layer, operator }) => holds(layer) || holds(operator)),
  );
  return ({ path, operation, attributes }) =>
    operations[operation] || paths[place(path)] === 1 || named.has(attributes);
});
export const found = computed(() => {
  const test = isFound.value;
  return weighed.value.filter(({ cell }) => test(cell));
});

export const isFlameByLayer = computed(() => byLayer.value && tabs.value.includes("Layers"));
export const flameRoot = computed(() =>
  isFlameByLayer.value
    ? layerTree(profile.value, weighed.value, scope.value.verdict.layers)
    : topDown(profile.value, weighed.value, placing.value),
);
export const flameTop = computed(() => flameRoot.value.follow(zoom.value));

/** Shows or hides the frames of plumbing, and keeps the flame graph zoomed to the same work. */
export function showAllFrames(showsAll: boolean): void {
  batch(() => {
    if (zoom.value.length > 0 && !isFlameByLayer.value)
      zoom.value = stepsOncePlaced(profile.value, flameTop.value, placingFor(showsAll)).map(token);
    allFrames.value = showsAll;
  });
}

/** Threads belong to their process, so the choice of one is dropped. */
export function chooseProcess(process: string): void {
  filter.value = { ...filter.value, process, thread: "" };
}

export function clearFilters(): void {
  batch(() => {
    filter.value = NO_FILTER;
    brush.value = null;
  });
}

export function showSource(frame?: Frame): void {
  if (frame?.file === undefined) return;
  const { file, line } = frame;
  batch(() => {
    sourcePlace.value = { path: profile.value.data.files[file].path, line };
    chosenTab.value = "Source";
  });
}
