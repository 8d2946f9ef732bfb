// The flame graph, with the outermost frames on top.

import { computed, signal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { type Box, layOut } from "../model/flame";
import { counted, exact, percent, quantity } from "../model/format";
import { sum } from "../model/group";
import { matcher, token } from "../model/profile";
import { type Branch, inclusive, sourceOf } from "../model/tree";
import * as state from "../state";
import { Nothing, StepName } from "../ui/parts";
import { Figure } from "../ui/table";
import { useWidth } from "../ui/width";

const ROW_HEIGHT = 20;
/** In pixels: the narrowest box that is drawn, and the narrowest that is labelled. */
const LEAST_WIDTH = 3;
const LEAST_LABELLED = 28;
/** A box narrower than this leaves out namespaces and outer layers, which would be all that it had room for. */
const LEAST_QUALIFIED = 200;
/** The narrowest box that has room for a link to its source, and for that link's text. */
const LEAST_LINKED = 56;
const LEAST_WORDED = 200;
const OPERATIONS = { kernel: "kernel", copy_to_device: "copy", wait: "other call" };
const PATH_LEGEND = { own: "your code", library: "library", range: "range", ...OPERATIONS };
const LAYER_LEGEND = {
  layer: "layer",
  dear: "dearer than its siblings",
  operator: "operator",
  ...OPERATIONS,
};

const [root, top] = [state.flameRoot, state.flameTop];
/** For each path, how much at or below it the search finds. */
const foundBelow = computed(() =>
  inclusive(state.profile.value, state.found.value, state.placing.value, "value"),
);
/** The box that the pointer or the keys were last moved to. */
const pointed = signal<Box | null>(null);
/** The id of the branch that the keys act on. */
const current = signal<number | null>(null);

function zoomTo(branch: Branch) {
  state.zoom.value = branch.steps.map(token);
  current.value = branch.id;
}

const showSource = (branch: Branch) => state.showSource(sourceOf(state.profile.value, branch));

/** The start that a name can do without. A layer that stands out keeps its number. */
const QUALIFIERS: Partial<Record<string, RegExp>> = { layer: /^.*\.(?=[a-z])/i, dear: /^.*?\.(?=\d)/ };
const unqualified = (name: string, look: string) => name.replace(QUALIFIERS[look] ?? /^(\w+::)+/, "");

export function FlameGraph() {
  if (root.value.value === 0) return <Nothing what={state.metric.value.title} />;
  const found = sum(state.found.value, ({ value }) => value);
  return (
    <section class="card">
      <div class="heading sticky">
        <Details />
        {state.search.value && (
          <span class="badge found" role="status" aria-label="Matches">
            {found > 0
              ? `${quantity(found, state.metric.value.unit)} matches (${percent(found, root.value.value, 1)})`
              : "nothing matches"}
          </span>
        )}
        {top.value.parent && <button onClick={() => zoomTo(root.value)}>Zoom out</button>}
      </div>
      <Boxes />
      <div class="key">
        {Object.entries(state.isFlameByLayer.value ? LAYER_LEGEND : PATH_LEGEND).map(([look, name]) => (
          <span key={look}>
            <i class={`swatch ${look}`} /> {name}
          </span>
        ))}
      </div>
    </section>
  );
}

function Details() {
  const branch = pointed.value?.branch.route[0] === root.value ? pointed.value.branch : top.value;
  const metric = state.metric.value;
  return (
    <div class="step details" role="status" aria-label="Details">
      <b title={exact(branch.value, metric.unit)}>
        <Figure metric={metric} of={branch} />
      </b>
      <span class="note">
        {percent(branch.value, root.value.value, 1)} · {counted(branch.count, "call")}
      </span>
      <StepName step={branch.step} />
    </div>
  );
}

/** It lies on the box that is pointed at, so that the pointer need not cross another box to reach it. */
function SourceButton({ boxes, width }: { boxes: Box[]; width: number }) {
  const box = pointed.value;
  if (!box || box.merged || box.width * width < LEAST_LINKED || !boxes.includes(box)) return null;
  const frame = sourceOf(state.profile.value, box.branch);
  if (frame?.file === undefined) return null;
  return (
    <button
      class="to-source"
      tabIndex={-1}
      aria-label="Show the source"
      title={`${state.profile.value.data.files[frame.file].path}:${frame.line}`}
      style={{ top: `${box.row * ROW_HEIGHT}px`, right: `${(1 - box.left - box.width) * 100}%` }}
      onClick={() => state.showSource(frame)}
    >
      {box.width * width >= LEAST_WORDED && "source "}↗
    </button>
  );
}

function Boxes() {
  const [element, width] = useWidth();
  const zoomed = top.value;
  const boxes = useMemo(() => {
    if (width === 0) return [];
    const above = zoomed.route
      .slice(0, -1)
      .map((branch, row) => ({ branch, merged: 0, value: branch.value, row, left: 0, width: 1 }));
    return [
      ...above,
      ...layOut(zoomed, LEAST_WIDTH / width).map((box) => ({ ...box, row: box.row + zoomed.depth })),
    ];
  }, [zoomed, width]);
  const drawn = boxes.filter(({ merged }) => !merged);
  const active = drawn.find(({ branch }) => branch.id === current.value) ?? drawn.at(zoomed.depth);

  useLayoutEffect(() => {
    if (element.current?.matches(":focus-visible"))
      element.current.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }, [element, active?.branch.id]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (!active) return;
    const { branch } = active;
    const row = drawn.filter(({ row }) => row === active.row);
    const next = {
      ArrowLeft: () => row[row.indexOf(active) - 1]?.branch,
      ArrowRight: () => row[row.indexOf(active) + 1]?.branch,
      ArrowUp: () => branch.parent,
      ArrowDown: () => drawn.find((box) => box.branch.parent === branch)?.branch,
      Enter: () => (zoomTo(branch), branch),
      s: () => (showSource(branch), branch),
    }[event.key];
    if (!next || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const reached = next() ?? branch;
    pointed.value = drawn.find((box) => box.branch === reached) ?? null;
    current.value = reached.id;
  };

  const search = state.search.value;
  const [matches, isFound] = [matcher(search), state.isFound.value];
  const mood = ({ branch, merged }: Box) => {
    if (!search || !branch.parent) return "";
    if (!merged && matches(branch.step)) return "match";
    const found = branch.cells?.some(({ cell }) => isFound(cell)) ?? foundBelow.value[branch.path] > 0;
    return found ? "" : "dim";
  };
  const { unit } = state.metric.value;
  return (
    <div
      class="flame"
      ref={element}
      role="tree"
      aria-label="Flame graph"
      tabIndex={0}
      aria-activedescendant={active && `box-${active.branch.id}`}
      style={{ height: `${(boxes.reduce((last, { row }) => Math.max(last, row), 0) + 1) * ROW_HEIGHT}px` }}
      onKeyDown={onKeyDown}
      onPointerLeave={() => (pointed.value = null)}
    >
      {boxes.map((box) => {
        const { branch, merged, row } = box;
        const { name, full, place, look } = branch.step;
        const label = merged ? `${counted(merged, "more", "more")}` : name;
        return (
          <div
            key={merged ? -1 - branch.id : branch.id}
            id={merged ? undefined : `box-${branch.id}`}
            role="treeitem"
            aria-level={row + 1}
            aria-label={label}
            title={`${merged ? label : `${full} ${place}`}\n${quantity(box.value, unit)}`}
            class={`box ${merged ? "merged" : look} ${mood(box)} ${row < zoomed.depth ? "above" : ""} ${box === active ? "current" : ""}`}
            style={{ top: `${row * ROW_HEIGHT}px`, left: `${box.left * 100}%`, width: `${box.width * 100}%` }}
            onClick={({ ctrlKey, metaKey }) => (ctrlKey || metaKey ? showSource(branch) : zoomTo(branch))}
            onPointerMove={() => (pointed.value = box)}
          >
            {box.width * width >= LEAST_LABELLED && (
              <span>
                {box.width * width < LEAST_QUALIFIED ? unqualified(label, look) : label}{" "}
                {!merged && <small>{place}</small>}
              </span>
            )}
          </div>
        );
      })}
      <SourceButton boxes={boxes} width={width} />
    </div>
  );
}
