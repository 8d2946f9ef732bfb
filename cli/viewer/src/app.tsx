// The frame of the page: what was run, the chart, the tabs and the keys that work everywhere.

import { batch } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import { goBack } from "./address";
import { counted, duration } from "./model/format";
import { distinct, sum } from "./model/group";
import {
  brush,
  callersOf,
  chosenTab,
  isHeld,
  live,
  paused,
  profile,
  tab,
  type Tab,
  tabs,
  zoom,
} from "./state";
import { FlameGraph } from "./views/flame";
import { Kernels } from "./views/kernels";
import { Layers } from "./views/layers";
import { MemoryView } from "./views/memory";
import { Operators } from "./views/operators";
import { Overview } from "./views/overview";
import { Source } from "./views/source";
import { BottomUp, TopDown } from "./views/trees";
import { Chart } from "./ui/chart";
import { Filters, ViewOptions } from "./ui/controls";
import { Nothing, Warnings } from "./ui/parts";

const VIEWS: Record<Tab, FunctionComponent> = {
  Overview,
  Layers,
  Operators,
  "Flame graph": FlameGraph,
  "Top-down": TopDown,
  "Bottom-up": BottomUp,
  Kernels,
  Source,
  Memory: MemoryView,
};

export function App() {
  useLayoutEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  if (profile.value.data.processes.length === 0) {
    return (
      <>
        <Header />
        <Warnings />
        {live.value?.state === "live" ? (
          <p class="empty">Waiting for the program’s first records…</p>
        ) : (
          <Nothing what="GPU work" />
        )}
      </>
    );
  }
  return (
    <>
      <Header />
      <section class="card" aria-label="Filters and period">
        <Filters />
        <Chart />
      </section>
      <div class="bar">
        <Tabs />
        <ViewOptions />
      </div>
      <Panel />
      <footer>
        <kbd>1</kbd>–<kbd>{tabs.value.length}</kbd> views · <kbd>/</kbd> search · <kbd>←↑↓→</kbd> move ·{" "}
        <kbd>Enter</kbd> zoom or open · <kbd>Esc</kbd> back
      </footer>
    </>
  );
}

function onKey(event: KeyboardEvent) {
  // A menu takes typed letters and digits to choose by, but has no use for Esc once it is closed.
  const takers = event.key === "Escape" ? "input[type=search]" : "input[type=search], select";
  const isTyping = event.target instanceof Element && event.target.matches(takers);
  if (isTyping || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    document.querySelector<HTMLElement>("input[type=search]")?.focus();
  } else if (event.key === "Escape") {
    // A page that was opened at a zoom has no earlier place to return to.
    if (!goBack() && tab.value === "Flame graph") zoom.value = [];
  } else if (Number(event.key) - 1 in tabs.value) {
    goTo(Number(event.key) - 1);
  }
}

function goTo(index: number) {
  batch(() => {
    chosenTab.value = tabs.value[index];
    callersOf.value = "";
  });
  document.getElementById(`tab-${index}`)?.focus();
}

function Tabs() {
  const all = tabs.value;
  const current = all.indexOf(tab.value);
  const onKeyDown = ({ key }: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) goTo((current + step + all.length) % all.length);
  };
  return (
    <div role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
      {all.map((name, index) => (
        <button
          key={name}
          id={`tab-${index}`}
          role="tab"
          aria-selected={index === current}
          tabIndex={index === current ? 0 : -1}
          onClick={() => goTo(index)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

function Panel() {
  const View = VIEWS[tab.value];
  return (
    <main>
      <div role="tabpanel" aria-label={tab.value}>
        <View />
      </div>
    </main>
  );
}

function Header() {
  const { name, processes, start, end, narrowed } = profile.value.data;
  const command = processes.at(0)?.command ?? name;
  const devices = distinct(
    processes.flatMap(({ devices }) => devices.filter(({ uses }) => uses).map((one) => one.name)),
  );
  const count = sum(processes, ({ merged }) => merged);
  const facts = [
    ...devices.slice(0, 2),
    count > 1 && counted(count, "process", "processes"),
    !live.value && end > start && duration(end - start),
  ];
  useEffect(() => {
    document.title = `${command} · warpath`;
  }, [command]);
  return (
    <header>
      <span class="brand">warpath</span>
      <h1 title={command}>{command.replace(/(?<=^| )\/(?!dev\/)[\w./-]*\//g, "")}</h1>
      <span class="facts">{facts.filter(Boolean).join(" · ")}</span>
      {narrowed && !live.value && <span class="badge warn">part of the profile</span>}
      {processes.some(({ state }) => state === "cut short") && <span class="badge warn">cut short</span>}
      <LiveState />
      <ThemeSwitch />
    </header>
  );
}

function LiveState() {
  if (!live.value) return null;
  const { state, seconds } = live.value;
  const toggle = () =>
    batch(() => {
      paused.value = !isHeld.value;
      brush.value = null;
    });
  return (
    <>
      {state !== "live" && (
        <span class="badge warn" role="status">
          {state === "ended" ? "the program has ended" : "no answer from warpath"}
        </span>
      )}
      {(isHeld.value || state === "live") && (
        <>
          <span class={isHeld.value ? "badge" : "badge good"} role="status">
            {isHeld.value ? "paused" : `live · last ${seconds} s`}
          </span>
          <button onClick={toggle}>{isHeld.value ? "Resume" : "Pause"}</button>
        </>
      )}
    </>
  );
}

function ThemeSwitch() {
  const toggle = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme
      ? dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  };
  return (
    <button class="theme" onClick={toggle} aria-label="Switch between light and dark" title="Light or dark">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6" />
        <path d="M8 2a6 6 0 0 1 0 12z" />
      </svg>
    </button>
  );
}
