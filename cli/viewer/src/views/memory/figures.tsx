// The figures at the head of each memory space.

import type { Space } from "../../model/data";
import { bytes, count, counted, exact } from "../../model/format";
import { sum } from "../../model/group";
import { type Blocks, sizeOf } from "../../model/holdings";
import * as state from "../../state";
import { Figure } from "../../ui/parts";
import { hasPool, inProcess, type Tracked } from "./tracked";

const PEAK_TITLES: Record<Space, string> = {
  tensorMemory: "Allocated at the peak",
  deviceMemory: "Peak GPU memory",
  pinnedMemory: "Peak pinned host memory",
  hostMemory: "Peak host memory",
};

interface Props {
  space: Space;
  all: Tracked[];
  /** The one with the highest peak. */
  highest: Tracked;
  /** The leaks on the chosen paths. */
  leaks: Blocks[];
}

export function Figures(props: Props) {
  const { space, all, highest } = props;
  const total = (field: "allocations" | "frees" | "unmatchedFrees" | "failed") =>
    sum(all, ({ memory }) => memory[field]);
  const { peakBytes, peakTime } = state.scope.value.peakOf(highest.memory);
  return (
    <div class="figures">
      <Figure title={PEAK_TITLES[space]} value={bytes(peakBytes)} hint={exact(peakBytes, "bytes")}>
        at {state.clock.value.write(peakTime, state.grid.value.width)}
        {inProcess(highest)}
      </Figure>
      {space === "tensorMemory" && <Surroundings all={all} />}
      <Leaked {...props} />
      <Figure title="Allocations" value={count(total("allocations"))}>
        {total("failed") > 0 ? `and ${count(total("failed"))} that failed` : "none failed"}
      </Figure>
      <Figure title="Frees" value={count(total("frees"))}>
        {total("unmatchedFrees") > 0
          ? `and ${count(total("unmatchedFrees"))} of unknown blocks`
          : "all of known blocks"}
      </Figure>
    </div>
  );
}

/** The pool around the tensors, and the driver's memory around that. */
function Surroundings({ all }: { all: Tracked[] }) {
  const scope = state.scope.value;
  const reserved = Math.max(...all.map(({ memory }) => scope.peakOf(memory).reservedBytes ?? -1));
  const driver = scope.highestPeak("deviceMemory");
  return (
    <>
      {reserved >= 0 && (
        <Figure title="Reserved" value={bytes(reserved)} hint={exact(reserved, "bytes")}>
          the pool, with its free blocks
        </Figure>
      )}
      {driver && (
        <Figure
          title="Outside the pool"
          value={bytes(driver.outsidePools)}
          hint={exact(driver.outsidePools, "bytes")}
        >
          what else the driver holds
        </Figure>
      )}
    </>
  );
}

/** It is of all paths, so that a search or a filter cannot make a leak seem gone. */
function Leaked({ space, all, leaks }: Props) {
  const title = space === "tensorMemory" ? "Piled up" : "Leaked";
  const known = all.flatMap(({ memory }) => memory.leaked ?? []);
  const [size, chosen] = [sizeOf(known), sizeOf(leaks)];
  const unknown = (why: string) => (
    <Figure title={title} value="–">
      {why}
    </Figure>
  );
  if (known.length === 0 && space !== "tensorMemory") {
    const runs = all.some(({ process }) => process.state === "running");
    return unknown(runs ? "not known before the program ends" : "not known: the exit was not recorded");
  }
  if (size === 0 && all.some(({ memory }) => memory.unseenPools.length > 0))
    return unknown("not known inside a pool");
  const blocks = sum(known, (leaked) => leaked.count);
  const note = () => {
    if (chosen !== size) return `${bytes(chosen)} of it on the chosen paths`;
    if (size === 0 && space === "tensorMemory") return "no steady growth was found";
    return `in ${counted(blocks, "block")}${all.some(hasPool) ? " outside the pool" : ""}`;
  };
  return (
    <Figure title={title} value={bytes(size)} hint={exact(size, "bytes")}>
      {note()}
    </Figure>
  );
}
