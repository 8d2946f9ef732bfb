// Busy and idle time, findings, the heaviest lines, and what was not measured.

import { batch } from "@preact/signals";
import type { Accounting, Finding, Metric, Process, Space } from "../model/data";
import { bytes, count, counted, duration, exact, percent } from "../model/format";
import { sum } from "../model/group";
import { leads, type LeadTotal } from "../model/lines";
import { token } from "../model/profile";
import { weigh } from "../model/selection";
import * as state from "../state";
import { Card, Figure, Nothing, SourceLink, StepName, Warnings } from "../ui/parts";
import { metricColumn, numberColumn, shareColumn, Table, textColumn } from "../ui/table";

export function Overview() {
  const { profile, processes } = state.scope.value;
  const isMeasured = (name: string) => state.metrics.value.find((metric) => metric.name === name);
  const idle = isMeasured("samples") ?? isMeasured("idle");
  const { timelineCommand } = profile.data;
  return (
    <>
      <Figures />
      <Warnings />
      <div class="columns">
        <div>
          <Lines title="Heaviest lines" metric={state.metric.value} limit={10} />
          {idle && (
            <Lines
              title={
                idle.name === "idle"
                  ? "Launches that ended idle gaps"
                  : "Where the host was while the GPU sat idle"
              }
              metric={idle}
              limit={5}
              idle={state.scope.value.usage(state.period.value).idle}
            />
          )}
          {processes.length > 1 && <Processes />}
        </div>
        <div>
          <Findings />
          <Calls />
          {!state.live.value && (
            <Card title="Launch by launch">
              {timelineCommand ? (
                <div class="prose">
                  <p>This run has a timeline. Export it, and open the file in Perfetto (ui.perfetto.dev):</p>
                  <code class="command">{timelineCommand}</code>
                </div>
              ) : (
                <p class="prose">
                  This run has no timeline. Record with <code>warpath run -t</code> to see each launch in
                  Perfetto.
                </p>
              )}
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

function Figures() {
  const [scope, period] = [state.scope.value, state.period.value];
  const { steadyPeriods, steps } = scope.verdict;
  const { busy, idle } = scope.usage(period);
  const loops = period ? [] : steadyPeriods.map((stretch) => scope.usage(stretch));
  const steady = loops.length > 0 && { busy: sum(loops, (it) => it.busy), idle: sum(loops, (it) => it.idle) };
  const work = state.totals.value.filter(
    ({ cell }) => scope.profile.data.operations[cell.operation].onDevice,
  );
  const [gpu, operations] = [sum(work, (total) => total.gpu), sum(work, (total) => total.count)];
  const devices = scope.devices() > 1 ? ` on ${counted(scope.devices(), "device")}` : "";
  const isPart = scope.limitsPaths || scope.filter.device !== "" || period !== null;
  const span = period ? period.to - period.from : scope.profile.data.end - scope.profile.data.start;
  const whole = scope.limitsPaths ? ", all paths" : "";
  return (
    <div class="figures">
      <Figure
        title="GPU busy"
        value={busy + idle > 0 ? percent(busy, busy + idle) : "–"}
        hint={exact(busy, "nanoseconds")}
      >
        {steady
          ? `${percent(steady.busy, steady.busy + steady.idle)} in the steady state`
          : `${duration(busy)} of ${duration(busy + idle)}${devices}`}
        {whole}
      </Figure>
      <Figure title="GPU idle" value={duration(idle)} hint={exact(idle, "nanoseconds")}>
        {steady ? `${duration(steady.idle)} in the steady state` : "between operations"}
        {whole}
      </Figure>
      <Figure title="GPU time" value={duration(gpu)} hint={exact(gpu, "nanoseconds")}>
        {duration(gpu / Math.max(1, operations))} an operation
      </Figure>
      <Figure title="Operations" value={count(operations)}>
        {state.live.value && span > 0 && `${count((1e9 * operations) / span)} a second, `}
        from {counted(new Set(work.map(({ cell }) => cell.path)).size, "call path")}
      </Figure>
      {steps && (
        <Figure title="Time per step" value={duration(steps.wall)} hint={exact(steps.wall, "nanoseconds")}>
          {isPart && "unfiltered: "}
          {count(steps.count)} × {steps.name}
        </Figure>
      )}
      <PeakFigure title="Peak of tensors" space="tensorMemory" />
      <PeakFigure title="Peak GPU memory" space="deviceMemory" />
    </div>
  );
}

function PeakFigure({ title, space }: { title: string; space: Space }) {
  const peak = state.scope.value.highestPeak(space);
  if (!peak) return null;
  return (
    <Figure title={title} value={bytes(peak.peakBytes)} hint={exact(peak.peakBytes, "bytes")}>
      at {state.clock.value.write(peak.peakTime, state.grid.value.width)}
      {state.scope.value.limitsPaths && ", all paths"}
    </Figure>
  );
}

/** With `idle`, shares are of that idle time, and what the lines leave of it is said. */
function Lines({
  title,
  metric,
  limit,
  idle = 0,
}: {
  title: string;
  metric: Metric;
  limit: number;
  idle?: number;
}) {
  const [profile, isFound] = [state.profile.value, state.isFound.value];
  const cells =
    metric === state.metric.value ? state.weighed.value : weigh(profile, state.totals.value, metric);
  const rows = leads(
    profile,
    cells.filter(({ cell }) => isFound(cell)),
  );
  const charged = sum(cells, ({ value }) => value);
  const cause = state.scope.value.limitsPaths
    ? "is on none of the chosen paths"
    : metric.name === "samples"
      ? "has no sample"
      : "is on no line";
  const columns = [
    textColumn<LeadTotal>(
      "Line",
      ({ label }) => label,
      ({ label, frame, top, others }) => (
        <div class="pair">
          <SourceLink frame={frame}>{label}</SourceLink>
          <div class="step note">
            <StepName step={top} />
            {others > 0 && <span>+{count(others)} more</span>}
          </div>
        </div>
      ),
    ),
    metricColumn<LeadTotal>(metric, ({ value }) => value),
    shareColumn<LeadTotal>(Math.max(charged, idle), ({ value }) => value),
    numberColumn<LeadTotal>("Count", "count", (lead) => lead.count),
  ];
  return (
    <Card title={title}>
      {rows.length > 0 ? (
        <Table label={title} columns={columns} rows={rows} limit={limit} />
      ) : (
        <Nothing what={metric.title} isSearched={cells.length > 0} />
      )}
      {idle > charged && (
        <p class="prose note" title={exact(idle - charged, "nanoseconds")}>
          {duration(idle - charged)} of the idle time ({percent(idle - charged, idle, 1)}) {cause}.
        </p>
      )}
    </Card>
  );
}

function Findings() {
  const { verdict, profile } = state.scope.value;
  const isFiltered = state.isFiltered.value;
  const paths = new Set(isFiltered ? state.totals.value.map(({ cell }) => cell.path) : []);
  const findings = verdict.findings.filter(({ path }) => !isFiltered || path === 0 || paths.has(path));
  // A process that was merged with others cannot be chosen.
  const processOf = ({ process }: Finding) =>
    profile.data.processes.find(({ merged }, index) => index === process && merged === 1)?.label;
  const show = (finding: Finding) =>
    batch(() => {
      const [{ path }, process] = [finding, processOf(finding)];
      if (process) state.chooseProcess(process);
      const cells = state.totals.value.filter(({ cell }) => cell.path === path);
      const counts = (metric: Metric) => weigh(profile, cells, metric).length > 0;
      state.metricName.value = [state.metric.value, ...state.metrics.value].find(counts)?.name ?? "";
      // The path is only the heaviest of those through the finding's line.
      const steps = profile.stepsTo(state.placing.value(path));
      const line = steps.map(({ frame }) => frame).lastIndexOf(profile.data.frames[finding.frame ?? -1]);
      state.zoom.value = steps.slice(0, line + 1 || undefined).map(token);
      state.byLayer.value = false;
      state.chosenTab.value = "Flame graph";
    });
  return (
    <Card title="Findings" note={isFiltered && findings.length > 0 && "measured over the whole run"}>
      {findings.map((finding, index) => (
        <article key={index} class="finding">
          <h3>
            {finding.title} {finding.stake > 0 && <span class="badge warn">{duration(finding.stake)}</span>}
          </h3>
          {(finding.line || processOf(finding)) && (
            <button class="link" title="Show in the flame graph" onClick={() => show(finding)}>
              {[processOf(finding), finding.line].filter(Boolean).join(": ")}
            </button>
          )}
          <p>{finding.evidence}</p>
          <p class="note">{finding.advice}</p>
        </article>
      ))}
      {findings.length === 0 && (
        <p class="prose">
          {verdict.findings.length > 0
            ? "None in the chosen part of the run."
            : "None of the usual causes of lost time stands out."}
        </p>
      )}
    </Card>
  );
}

const FATES: [keyof Accounting, string][] = [
  ["submitted", "Calls that asked for device work"],
  ["attributed", "Calls whose work is on its call path"],
  ["failed", "Calls that the driver refused"],
  ["unfinished", "Calls whose work had not been reported"],
  ["lost", "Calls whose records were dropped"],
  ["unmatched", "Work with no known call"],
  ["untimed", "Work with no usable times"],
];

function Calls() {
  const all = state.scope.value.processes.map(({ accounting }) => accounting);
  return (
    <Card
      title="Accounting"
      note={state.live.value ? "so far" : state.isFiltered.value && "of whole processes"}
    >
      <dl class="fates">
        {FATES.map(([fate, meaning], index) => {
          const total = all.some((calls) => calls[fate] === null)
            ? null
            : sum(all, (calls) => calls[fate] ?? 0);
          return (
            <div key={fate} title={meaning} class={index > 1 && total !== 0 ? "amiss" : undefined}>
              <dt>{fate}</dt>
              <dd>{total === null ? "unknown" : count(total)}</dd>
            </div>
          );
        })}
      </dl>
    </Card>
  );
}

function Processes() {
  const [scope, period] = [state.scope.value, state.period.value];
  const gpu = new Map<Process, number>();
  for (const total of state.totals.value)
    gpu.set(total.cell.process, (gpu.get(total.cell.process) ?? 0) + total.gpu);
  const rows = scope.processes.map((process) => ({ process, ...scope.usage(period, [process]) }));
  type Row = (typeof rows)[number];
  const columns = [
    textColumn<Row>(
      "Process",
      ({ process }) => process.label,
      ({ process }) => (
        <div class="step">
          <button class="link" title={process.command} onClick={() => state.chooseProcess(process.label)}>
            {process.label}
          </button>
          <span class="place">{process.host}</span>
          {process.state !== "complete" && <span class="badge warn">{process.state}</span>}
        </div>
      ),
    ),
    numberColumn<Row>("GPU time", "nanoseconds", ({ process }) => gpu.get(process) ?? 0),
    numberColumn<Row>("Busy", "nanoseconds", ({ busy }) => busy),
    numberColumn<Row>("Idle", "nanoseconds", ({ idle }) => idle),
  ];
  return (
    <Card title="Processes">
      <Table label="Processes" columns={columns} rows={rows} by={0} limit={16} />
    </Card>
  );
}
