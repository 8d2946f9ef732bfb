// The axis of time under a chart.

import type { ScaleLinear } from "d3-scale";
import { clock } from "../state";

/** `scale` leads from time to pixels, and `most` limits the number of ticks. */
export function Axis({ scale, most }: { scale: ScaleLinear<number, number>; most: number }) {
  const [[from, to], [, width]] = [scale.domain(), scale.range()];
  const [apart, last] = clock.value.zone ? [150, 80] : [110, 44];
  const ticks = clock.value.ticks({ from, to }, Math.min(most, Math.max(2, width / apart)));
  return (
    <div class="axis">
      {ticks.map(({ time, label }) => (
        <span key={time} style={{ left: `${scale(time)}px` }}>
          {scale(time) < width - last && label}
        </span>
      ))}
    </div>
  );
}
