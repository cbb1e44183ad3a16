/** A run on this browser's own GPU: Python plans it, the viewer makes the launches, and Python judges it. */

import { ask, refusalOf } from "../../core/answers";
import type { Store } from "../../core/store";
import type { BrowserPlan, Requests } from "../../protocol";
import { toBase64 } from "../../ui/format";
import { findAdapter, nameOf, openDevice } from "./gpu/adapter";
import { Execution } from "./gpu/Execution";
import { completed, type Measured } from "./gpu/offline";

/** Below the size of message that Jupyter and Panel accept. */
export const LARGEST_MESSAGE = 6 * 2 ** 20;
const [MODEL_BUDGET_MS, KERNEL_BUDGET_MS] = [600, 50];
const NO_CLOCK = "This adapter has no clock of its own, so the times include the browser's waiting for it.";

const encoded = (arrays: Uint8Array<ArrayBuffer>[]) =>
  Promise.all(arrays.map((each) => toBase64(new Blob([each]))));

/** With no `chosen` step, it is the plan that the report's author or the server prepared. */
export async function runInBrowser(
  store: Store,
  chosen: Requests["PlanStep"] | null,
  refuse: (why: string) => unknown,
): Promise<void> {
  let device: GPUDevice | undefined;
  try {
    await store.working(async (say) => {
      const show = (text: string) => (store.busy.value = text);
      const adapter = await findAdapter();
      const planned = await (chosen
        ? ask(store.host, "PlanStep", chosen, show)
        : ask(store.host, "GetPreparedPlan", {}, show));
      say("Compiling the shaders");
      device = await openDevice(adapter, planned.plan);
      const execution = await Execution.load(device, planned.plan);
      const measured = await measure(execution, planned, nameOf(adapter), say);
      if (!store.overview.value?.connected) {
        store.offlineRuns.value = [...store.offlineRuns.value, completed(planned, measured)];
        return;
      }
      const run = planned.report.id;
      const outputs = await encoded(measured.outputs);
      const report = await ask(store.host, "FinishInBrowser", { ...measured, run, outputs });
      if (!report.mismatch || !chosen) return;
      say("Looking for the first kernel that differs");
      const written = await encoded(await execution.written(LARGEST_MESSAGE));
      await ask(store.host, "LocateInBrowser", { run, written });
    });
  } catch (error) {
    refuse(refusalOf(error).message);
  } finally {
    device?.destroy();
  }
}

/** Times the two sides of the trial that has just been made, in turn and twice over. */
export async function timeTrialInBrowser(store: Store): Promise<void> {
  const devices: GPUDevice[] = [];
  try {
    await store.working(async (say) => {
      const plans = await ask(store.host, "GetTrialPlans", {});
      const sides = [];
      let name = "";
      for (const plan of plans) {
        say("Compiling the shaders");
        // An adapter gives only one device.
        const adapter = await findAdapter();
        const device = await openDevice(adapter, plan);
        devices.push(device);
        name = nameOf(adapter);
        const execution = await Execution.load(device, plan);
        await execution.outputs();
        sides.push(() => execution.sample(0, plan.launches.length, MODEL_BUDGET_MS / 2));
      }
      const samples = [];
      for (const sample of [...sides, ...sides]) {
        say("Timing on this browser's GPU");
        samples.push(await sample());
      }
      if (plans.length) await ask(store.host, "TimeTrial", { adapter: name, samples });
    });
  } catch (error) {
    store.problem.value = `Not timed on browser. ${refusalOf(error).message}`;
  } finally {
    for (const device of devices) device.destroy();
  }
}

async function measure(
  execution: Execution,
  { plan }: BrowserPlan,
  adapter: string,
  say: (text: string) => void,
): Promise<Measured> {
  say("Running on this browser's GPU");
  const outputs = await execution.outputs();
  const model_us = await execution.sample(0, plan.launches.length, MODEL_BUDGET_MS);
  const calls_us = [];
  for (const { kernel, first, end } of plan.calls) {
    say(`Timing ${kernel}`);
    calls_us.push(await execution.sample(first, end, KERNEL_BUDGET_MS));
  }
  return { adapter, outputs, model_us, calls_us, notes: execution.hasClock ? [] : [NO_CLOCK] };
}
