import { type ScaleContinuousNumeric, scaleLinear, scaleLog } from "d3-scale";
import type { ComponentChildren } from "preact";
import type { DriftRow, KernelTime, RunReport, TunedKernel } from "../../protocol";
import { duration } from "../../ui/format";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [380, 220, 70, 34, 14];
const ACROSS = [LEFT, WIDTH - EDGE];
const UP = [HEIGHT - BOTTOM, EDGE];

type Scale = ScaleContinuousNumeric<number, number>;

interface Axis {
  scale: Scale;
  label: string;
  ticks: number[];
  format?: (value: number) => string;
}

function Plot({
  caption,
  x,
  y,
  role = "img",
  children,
}: {
  caption: string;
  x: Axis;
  y: Axis;
  role?: "img" | "group";
  children: ComponentChildren;
}) {
  return (
    <figure class="plot">
      <figcaption>{caption}</figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role={role} aria-label={caption}>
        {y.ticks.map((tick) => (
          <g transform={`translate(0,${y.scale(tick)})`}>
            <line x1={LEFT} x2={WIDTH - EDGE} />
            <text x={LEFT - 6} y={3} text-anchor="end">
              {(y.format ?? String)(tick)}
            </text>
          </g>
        ))}
        {x.ticks.map((tick) => (
          <text x={x.scale(tick)} y={HEIGHT - BOTTOM + 14} text-anchor="middle">
            {tick}
          </text>
        ))}
        <text x={(LEFT + WIDTH) / 2} y={HEIGHT - 4} text-anchor="middle">
          {x.label}
        </text>
        <text transform={`translate(11,${(HEIGHT - BOTTOM + EDGE) / 2}) rotate(-90)`} text-anchor="middle">
          {y.label}
        </text>
        {children}
      </svg>
    </figure>
  );
}

function logAxis(label: string, values: number[], range: number[]): Axis {
  const scale = scaleLog([Math.min(...values) / 1.5, Math.max(...values) * 1.5], range).nice();
  return { label, scale, ticks: scale.ticks().filter((tick) => /^1e/.test(tick.toExponential())) };
}

export function Roofline({
  kernels,
  ceilings,
}: {
  kernels: KernelTime[];
  ceilings: NonNullable<RunReport["ceilings"]>;
}) {
  const { gigaflops: peak, gigabytes_per_second: bandwidth, tensor_gigaflops: tensor } = ceilings;
  const peaks = tensor ? [peak, tensor] : [peak];
  const points = kernels.flatMap(({ name, flops, bytes, median_us }) =>
    flops && bytes && median_us ? [{ name, intensity: flops / bytes, rate: flops / median_us / 1e3 }] : [],
  );
  const ridges = peaks.map((each) => each / bandwidth);
  const x = logAxis(
    "operations for each byte",
    [...ridges, ...points.map((point) => point.intensity)],
    ACROSS,
  );
  const [low = 1, high = 1] = x.scale.domain();
  const y = logAxis("GFLOP/s", [...peaks, low * bandwidth, ...points.map((point) => point.rate)], UP);
  const roof = (top: number) =>
    [low, top / bandwidth, high]
      .map((at) => `${x.scale(at)},${y.scale(Math.min(top, at * bandwidth))}`)
      .join(" ");
  const figure = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const dashed = tensor ? ` The dashed roof is the tensor cores', at ${figure(tensor)} GFLOP/s.` : "";
  return (
    <Plot
      caption={`Each kernel, under ceilings of ${figure(peak)} GFLOP/s and ${figure(bandwidth)} GB/s.${dashed}`}
      x={x}
      y={y}
    >
      <polyline points={roof(peak)} />
      {tensor && <polyline points={roof(tensor)} stroke-dasharray="5 4" />}
      {points.map(({ name, intensity, rate }) => (
        <circle cx={x.scale(intensity)} cy={y.scale(rate)} r={4}>
          <title>{`${name}: ${rate.toPrecision(3)} GFLOP/s`}</title>
        </circle>
      ))}
    </Plot>
  );
}

/** Each trial's time, in order, over a line for the best so far. */
export function Trials({
  kernel: { name, times, start, best },
  chosen,
  choose,
}: {
  kernel: TunedKernel;
  chosen: number | null;
  choose: (trial: number) => void;
}) {
  const x = scaleLinear([0, Math.max(times.length + 1, 10)], ACROSS);
  const [least, most] = [times[best] ?? 1, times.reduce((a, b) => Math.max(a, b))];
  const y = scaleLog([least / 1.1, most * 1.1], UP);
  const ticks = [0, 1, 2, 3].map((step) => least * (Math.max(most, least * 1.09) / least) ** (step / 3));
  let lowest = Number.POSITIVE_INFINITY;
  const line = times.map((time, at) => {
    lowest = Math.min(lowest, time);
    return `${x(at + 1)},${y(lowest)} ${x(at + 2)},${y(lowest)}`;
  });
  const rules = start === null ? "" : `; the rules' own, which is ringed, ${duration(times[start] ?? 0)}`;
  return (
    <Plot
      caption={`${name}: the best takes ${duration(least)}${rules}`}
      x={{ label: "trial", scale: x, ticks: x.ticks(5).filter(Boolean) }}
      y={{ label: "time", scale: y, ticks, format: duration }}
      role="group"
    >
      <polyline points={line.join(" ")} />
      {times.map((time, at) => (
        // biome-ignore lint/a11y/useSemanticElements: SVG has no button.
        <circle
          cx={x(at + 1)}
          cy={y(time)}
          r={at === chosen ? 6 : 4}
          class={at === start ? "start" : undefined}
          role="button"
          tabindex={0}
          aria-pressed={at === chosen}
          onClick={() => choose(at)}
          onKeyDown={({ key }) => key === "Enter" && choose(at)}
        >
          <title>{`Trial ${at + 1}: ${duration(time)}`}</title>
        </circle>
      ))}
    </Plot>
  );
}

export const errorText = (error: number | null) =>
  error === null ? "∞" : error ? error.toExponential(1) : "0";

/** The error along the model as a line, over a point for what each operator adds. Infinities are at the top. */
export function Errors({
  rows,
  chosen,
  choose,
}: {
  rows: DriftRow[];
  chosen: number;
  choose: (row: number) => void;
}) {
  const finite = rows.flatMap((row) => [row.error, row.own_error]).filter((each): each is number => !!each);
  const most = finite.reduce((a, b) => Math.max(a, b), 1e-9);
  const least = Math.max(
    finite.reduce((a, b) => Math.min(a, b), most),
    most / 1e4,
  );
  const y = logAxis("relative error", [least, most], UP);
  const [bottom = 0, top = 1] = y.scale.domain();
  const height = (error: number | null) => y.scale(error === null ? top : Math.max(error, bottom));
  const x = scaleLinear([0, rows.length + 1], ACROSS);
  return (
    <Plot
      caption="The line is how far off each inexact value is. A point is what one operator adds by itself."
      x={{
        label: "values, in the order of the model",
        scale: x,
        ticks: x.ticks(5).filter((tick) => tick && Number.isInteger(tick)),
      }}
      y={{ ...y, format: (tick) => tick.toExponential(0) }}
    >
      <polyline
        points={rows
          .flatMap((row, at) => (row.error === 0 ? [] : [`${x(at + 1)},${height(row.error)}`]))
          .join(" ")}
      />
      {rows.map(
        (row, at) =>
          row.own_error !== 0 && (
            // biome-ignore lint/a11y/noStaticElementInteractions: The table has the same choice for a keyboard.
            <circle
              cx={x(at + 1)}
              cy={height(row.own_error)}
              r={at === chosen ? 4 : 2.5}
              class={at === chosen ? "start" : undefined}
              onClick={() => choose(at)}
            >
              <title>{`${row.name}: adds ${errorText(row.own_error)}`}</title>
            </circle>
          ),
      )}
    </Plot>
  );
}

export function Sweep({ points, dimension }: { points: RunReport["sweep"]; dimension: string }) {
  const x = scaleLinear([0, Math.max(...points.map(([size]) => size))], ACROSS).nice(5);
  const y = scaleLinear([0, Math.max(...points.map(([, time]) => time))], UP).nice(4);
  const sorted = points.toSorted((a, b) => a[0] - b[0]);
  return (
    <Plot
      caption={`The model's time as ${dimension} grows`}
      x={{ label: dimension, scale: x, ticks: x.ticks(5) }}
      y={{ label: "median time", scale: y, ticks: y.ticks(4), format: duration }}
    >
      <polyline points={sorted.map(([size, time]) => `${x(size)},${y(time)}`).join(" ")} />
      {points.map(([size, time]) => (
        <circle cx={x(size)} cy={y(time)} r={4}>
          <title>{`${size}: ${duration(time)}`}</title>
        </circle>
      ))}
    </Plot>
  );
}
