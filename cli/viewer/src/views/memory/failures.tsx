// Allocations that failed, and what was in memory when they did.

import { useState } from "preact/hooks";
import { bytes } from "../../model/format";
import * as state from "../../state";
import { Card } from "../../ui/parts";
import { HolderName, HolderTable, WithPurposes } from "./holders";
import { blocksOf, cellOf, inProcess, isChosen, type Tracked } from "./tracked";

/** It shows one failure at a time. At first that is the last one that the program had no way round. */
export function Failures({ all }: { all: Tracked[] }) {
  const [picked, setPicked] = useState<string | null>(null);
  const failures = all
    .flatMap((tracked) =>
      tracked.memory.failures.map((failure, index) => ({
        ...failure,
        tracked,
        cell: cellOf(tracked, failure.cell),
        id: `${tracked.process.label} ${index}`,
        when: `at ${state.clock.value.write(failure.time, 1e6)}${inProcess(tracked)}`,
      })),
    )
    .filter(({ cell }) => isChosen(cell))
    .sort((a, b) => b.time - a.time);
  const shown =
    failures.find(({ id }) => id === picked) ?? failures.find(({ isTrial }) => !isTrial) ?? failures.at(0);
  if (!shown) return null;

  const holders = blocksOf(shown.tracked, shown.holders);
  const choice = failures.length > 1 && (
    <label class="choice">
      {failures.length} failures
      <select
        aria-label="Failure"
        value={shown.id}
        onChange={(event) => setPicked(event.currentTarget.value)}
      >
        {failures.map((failure) => (
          <option key={failure.id} value={failure.id}>
            {bytes(failure.bytes)} {failure.when}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <section aria-label="Failed allocations">
      <WithPurposes blocks={holders}>
        <Card title={shown.isTrial ? "A failed allocation" : "Out of memory"} note={choice}>
          <p class={shown.isTrial ? "prose failure" : "prose failure warnings"}>
            <HolderName holder={state.profile.value.data.holders[shown.holder]} /> asked for{" "}
            <b>{bytes(shown.bytes)}</b>
            {shown.cell.device !== null && ` on ${shown.cell.device}`} {shown.when}. {shown.state}
            {shown.isTrial && " A library was only trying, and had another way to go on."}
            {holders.length > 0 && " These were the largest holders at that moment."}
          </p>
          {holders.length > 0 && <HolderTable label="Held at the failure" blocks={holders} />}
        </Card>
      </WithPurposes>
    </section>
  );
}
