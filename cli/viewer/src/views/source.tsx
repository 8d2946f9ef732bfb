// Source lines, each with the cost of all that was launched from or below it.

import { computed } from "@preact/signals";
import { Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { capitalised, count, exact, fileName, percent } from "../model/format";
import { distinct, greatest } from "../model/group";
import { files, type FileTotal, leads } from "../model/lines";
import * as state from "../state";
import { Nothing } from "../ui/parts";
import { Figure, Share } from "../ui/table";

/** As many lines round a cost as the page is given. */
const CONTEXT_LINES = 4;

/** The files that have a cost, and the one that a link has led to even if it has none. */
const totals = computed((): FileTotal[] => {
  const [profile, allFrames] = [state.profile.value, state.allFrames.value];
  const costly = files(profile, state.found.value, ({ role }) => allFrames || role !== "folded");
  const wanted = profile.data.files.find(({ path }) => path === state.sourcePlace.value?.path);
  if (!wanted || costly.some(({ file }) => file === wanted)) return costly;
  return [{ file: wanted, value: 0, lines: new Map() }, ...costly];
});

/** The file of the heaviest leading line. */
const heaviest = computed(() => {
  const profile = state.profile.value;
  return profile.data.files[leads(profile, state.found.value).at(0)?.frame?.file ?? -1];
});

export function Source() {
  const [all, place, { title }] = [totals.value, state.sourcePlace.value, state.metric.value];
  if (all.length === 0) {
    if (state.found.value.length === 0) return <Nothing what={title} isSearched={state.total.value > 0} />;
    return (
      <p class="empty">
        No frame on these paths has a file and line. Build the program with -g, and record it again.
      </p>
    );
  }
  const chosen =
    all.find(({ file }) => file.path === place?.path) ??
    all.find(({ file }) => file === heaviest.value) ??
    all[0];
  return (
    <div class="source">
      <nav class="card files" aria-label="Files">
        {all.map(({ file, value }) => (
          <button
            key={file.path}
            class={file.own ? "plain own-file" : "plain"}
            title={file.path}
            aria-current={file === chosen.file}
            onClick={() => (state.sourcePlace.value = { path: file.path })}
          >
            <span>{fileName(file.path)}</span>
            <span class="note">{percent(value, state.total.value)}</span>
          </button>
        ))}
      </nav>
      <Listing total={chosen} wanted={chosen.file.path === place?.path ? place.line : undefined} />
    </div>
  );
}

function Listing({ total: { file, lines }, wanted }: { total: FileTotal; wanted?: number }) {
  const body = useRef<HTMLTableSectionElement>(null);
  useLayoutEffect(() => {
    body.current?.querySelector(".wanted")?.scrollIntoView({ block: "center" });
  }, [file.path, wanted]);

  const { title, unit } = state.metric.value;
  const costly = [...lines].filter(([, { value }]) => value > 0);
  const most = greatest(costly, ([, { value }]) => value)?.[1].value ?? 1;
  const near = (line: number) =>
    Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, at) => line - CONTEXT_LINES + at);
  const centres = [...costly.map(([line]) => line), ...(wanted === undefined ? [] : [wanted])];
  const numbers = distinct(
    centres.flatMap((line) => near(line).filter((other) => other === line || other in file.lines)),
  );
  const functionAt = (number: number) => {
    const { frames, files } = state.profile.value.data;
    return frames.find((frame) => frame.line === number && files[frame.file ?? -1] === file)?.name;
  };
  numbers.sort((a, b) => a - b);
  return (
    <section class="card" aria-label="Listing">
      <div class="heading">
        <h2 title={file.path}>{file.path}</h2>
        {file.changed && <span class="badge warn">changed since the run</span>}
      </div>
      {file.absent && <p class="prose">The text of this file is left out: {file.absent}.</p>}
      {wanted !== undefined && !lines.get(wanted)?.value && (
        <p class="prose">
          Line {wanted} adds nothing to “{title}”
          {(state.isFiltered.value || state.search.value) && " under the filters and the search"}.
        </p>
      )}
      <div class="scroller">
        <table class="listing">
          <thead>
            <tr>
              <th class="number">{capitalised(title)}</th>
              <th class="share">Share</th>
              <th class="number">Count</th>
              <th class="number">Line</th>
              <th class="text">{file.absent ? "Function" : "Source"}</th>
            </tr>
          </thead>
          <tbody ref={body}>
            {numbers.map((number, index) => {
              const line = lines.get(number)?.value ? lines.get(number) : undefined;
              return (
                <Fragment key={number}>
                  {!file.absent && index > 0 && numbers[index - 1] < number - 1 && (
                    <tr class="gap" aria-hidden="true">
                      <td colSpan={5} />
                    </tr>
                  )}
                  <tr
                    class={`${line ? "costly" : ""} ${number === wanted ? "wanted" : ""}`}
                    style={{ "--heat": String((line?.value ?? 0) / most) }}
                  >
                    <td class="number" title={line && exact(line.value, unit)}>
                      {line && <Figure metric={state.metric.value} of={line} />}
                    </td>
                    <td class="share">{line && <Share part={line.value} whole={state.total.value} />}</td>
                    <td class="number">{line && count(line.count)}</td>
                    <td class="number line">{number}</td>
                    <td class="code" title={line?.name}>
                      {file.lines[number] ?? line?.name ?? functionAt(number)}
                    </td>
                  </tr>
                </Fragment>
              );
            })}
          </tbody>
        </table>
      </div>
    </section>
  );
}
