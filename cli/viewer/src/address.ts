// Keeps the user's choices in the page's address, so that Back, a reload and a link that is sent all lead to the same place.

import { batch, effect, type Signal } from "@preact/signals";
import type { Filter } from "./model/selection";
import * as state from "./state";

/** One choice as text, which is empty for its default. */
interface Field {
  read: () => string;
  write: (text: string) => void;
}

function field<T>(choice: Signal<T>, spell: (value: T) => string, parse: (text: string) => T): Field {
  return { read: () => spell(choice.value), write: (text) => (choice.value = parse(text)) };
}

const text = (choice: Signal<string>) => field(choice, String, String);
const flag = (choice: Signal<boolean>) => field(choice, (isOn) => (isOn ? "1" : ""), Boolean);
const whole = (text: string) => (/^-?\d+$/.test(text) ? Number(text) : null);

function filter(name: keyof Filter): Field {
  return {
    read: () => state.filter.value[name],
    write: (text) => (state.filter.value = { ...state.filter.value, [name]: text }),
  };
}

/** A change of one of these is a step that Back undoes. */
const PLACE: Record<string, Field> = {
  view: field(
    state.chosenTab,
    (tab) => (tab === "Overview" ? "" : tab),
    (text) => state.TABS.find((tab) => tab === text) ?? "Overview",
  ),
  zoom: field(
    state.zoom,
    (tokens) => tokens.join("."),
    (text) => text.split(".").filter(Boolean),
  ),
  callers: text(state.callersOf),
  source: field(
    state.sourcePlace,
    (place) => (place ? `${place.path}:${place.line ?? ""}` : ""),
    (text) => {
      const [, path, line] = /^(.+):(\d*)$/.exec(text) ?? [];
      return path ? { path, line: whole(line) ?? undefined } : null;
    },
  ),
};

const OPTIONS: Record<string, Field> = {
  ...Object.fromEntries(Object.keys(state.NO_FILTER).map((name) => [name, filter(name as keyof Filter)])),
  period: field(
    state.brush,
    (period) => (period ? `${period.from}_${period.to}` : ""),
    (text) => {
      const [from = null, to = null] = text.split("_").map(whole);
      return from !== null && to !== null && from < to ? { from, to } : null;
    },
  ),
  moment: field(state.moment, (time) => String(time ?? ""), whole),
  metric: text(state.metricName),
  search: text(state.typed),
  "all-frames": flag(state.allFrames),
  "by-layer": flag(state.byLayer),
  "by-shape": flag(state.byShape),
  "by-launch-size": flag(state.byLaunchSize),
};

const FIELDS = { ...PLACE, ...OPTIONS };

function spell(fields: Record<string, Field>): string {
  const pairs = Object.entries(fields).map(([name, { read }]) => [name, read()]);
  return new URLSearchParams(pairs.filter(([, text]) => text)).toString();
}

/** How many steps of the browser's history lie between the opening of this page and now. */
const stepsTaken = () => Number(history.state) || 0;

/** Takes the choices from the address, and from then on keeps the two in step. */
export function followAddress(): void {
  let [place, allFrames] = ["", false];
  const restore = () =>
    batch(() => {
      const given = new URLSearchParams(location.hash.slice(1));
      for (const [name, { write }] of Object.entries(FIELDS)) write(given.get(name) ?? "");
      [place, allFrames] = [spell(PLACE), state.allFrames.value];
    });
  restore();
  addEventListener("popstate", restore);
  effect(() => {
    // Showing other frames spells the zoom anew, though the place is the same.
    const isStep = spell(PLACE) !== place && state.allFrames.value === allFrames;
    const address = new URL(location.href);
    [place, allFrames, address.hash] = [spell(PLACE), state.allFrames.value, spell(FIELDS)];
    try {
      if (isStep) history.pushState(stepsTaken() + 1, "", address);
      else if (address.href !== location.href) history.replaceState(stepsTaken(), "", address);
    } catch {
      // A browser refuses very many changes in a row, and any in a sandboxed frame. The page works without them.
    }
  });
}

/** Returns to the place before this one, unless that would leave the page. Says whether it did. */
export function goBack(): boolean {
  const canGo = stepsTaken() > 0;
  if (canGo) history.back();
  return canGo;
}
