/** Completes a run's report where there is no Python to do it. The plan holds what counts as agreeing. */

import type { BrowserPlan, PlanOutput, Requests, RunReport } from "../../../protocol";
import { fromBase64 } from "../../../ui/format";

const PREVIEW = 8;

export type Measured = Omit<Requests["FinishInBrowser"], "run" | "outputs"> & {
  outputs: Uint8Array<ArrayBuffer>[];
};

function half(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - 15);
}

export function numbersOf(dtype: string, { buffer }: Uint8Array<ArrayBuffer>): Float64Array {
  if (dtype === "float16") return Float64Array.from(new Uint16Array(buffer), half);
  const Kind = dtype === "int32" ? Int32Array : dtype === "uint32" ? Uint32Array : Float32Array;
  return Float64Array.from(new Kind(buffer));
}

export function difference({ expected, scale, ...limits }: PlanOutput, numbers: Float64Array) {
  let [over, overMean, total, largest] = [0, 0, 0, 0];
  for (const [at, want] of new Float64Array(fromBase64(expected ?? "").buffer).entries()) {
    const distance = Math.abs(want - (numbers[at] ?? Number.NaN));
    const special = Object.is(want, numbers[at]) ? 0 : Number.POSITIVE_INFINITY;
    const error = Number.isFinite(distance) ? distance / Math.max(Math.abs(want), scale) : special;
    if (Number.isFinite(distance)) largest = Math.max(largest, distance);
    over += Number(error > limits.largest);
    overMean += Number(error > limits.mean);
    total += error;
  }
  return { wrong: over || (total > limits.mean * numbers.length ? overMean : 0), largest };
}

function timing(samples: number[]) {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (share: number) => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  return { median_us: quantile(0.5), spread_us: quantile(0.75) - quantile(0.25) };
}

export function completed({ plan, report }: BrowserPlan, measured: Measured): RunReport {
  const outputs = [...report.outputs];
  let [mismatch, max_error]: [string | null, number | null] = [null, null];
  for (const [at, output] of plan.outputs.entries()) {
    const numbers = numbersOf(output.dtype, measured.outputs[at] as Uint8Array<ArrayBuffer>);
    const shown = [...numbers.slice(0, PREVIEW)].map((each) => Number(each.toPrecision(5))).join(", ");
    const [preview, summary] = [numbers.length > PREVIEW ? `${shown}, …` : shown, outputs[output.index]];
    if (summary) outputs[output.index] = { ...summary, preview, nans: numbers.filter(Number.isNaN).length };
    if (output.expected === null) continue;
    const { wrong, largest } = difference(output, numbers);
    max_error = Math.max(max_error ?? 0, largest);
    if (wrong)
      mismatch ??=
        "The result on browser differs from the CPU's: " +
        `in result ${output.index}, ${wrong} of ${numbers.length} numbers differ.`;
  }
  const calls = plan.calls.map((call, at) => ({ ...call, samples: measured.calls_us[at] ?? [] }));
  const kernels = report.kernels.map((kernel) => {
    const own = calls.filter((call) => call.kernel === kernel.name);
    const total_us = own.reduce((sum, call) => sum + call.count * timing(call.samples).median_us, 0);
    return {
      ...kernel,
      ...timing(own.flatMap((call) => Array(call.count).fill(call.samples).flat())),
      total_us,
    };
  });
  const [time, notes] = [timing(measured.model_us), [...report.notes, ...measured.notes]];
  // The kernels were timed one by one, and may add up to more than the whole.
  const busy = kernels.reduce((sum, kernel) => sum + kernel.total_us, 0);
  const [total_us, outside_us] =
    busy > time.median_us ? [busy, null] : [time.median_us, time.median_us - busy];
  const functions = [{ name: report.function, calls: 1, total_us, outside_us, kernels }];
  const found = { outputs, mismatch, max_error, kernels, functions, time, notes };
  return { ...report, adapter: measured.adapter, ...found };
}
