import type { Store } from "../../core/store";
import { toBase64 } from "../../ui/format";
import { LARGEST_MESSAGE, runInBrowser } from "./browser";

export async function chooseFile(store: Store, file: File | null): Promise<void> {
  try {
    if ((file?.size ?? 0) > LARGEST_MESSAGE) throw new RangeError();
    store.drafts.set("run inputs", file && (await toBase64(file)));
    store.fillIn({ file: file?.name ?? null });
  } catch (error) {
    store.problem.value =
      error instanceof RangeError
        ? "Inputs over 6 MiB go through Python or the `relax-explorer` command."
        : `${file?.name} cannot be read. Choose it again.`;
  }
}

/** The function, sizes and inputs that the Run tab holds, for a run or a check. */
export function chosenInputs(store: Store) {
  const form = store.runForm.value;
  const entry = store.answers.read("GetEntryPoints", store.here.value).value;
  return {
    function: entry?.functions.find((each) => each === form.function) ?? "",
    dims: Object.fromEntries(
      Object.entries(form.dims).filter(([name]) => entry?.dims.includes(name) ?? true),
    ),
    driver: (form.device !== "browser" && entry?.drivers.find((each) => each === form.driver)) || "",
    inputs: store.drafts.get("run inputs") ?? null,
  };
}

/** The same, once it is known what the step takes. A new request clears the last one's refusal. */
async function freshInputs(store: Store) {
  store.refusal.value = "";
  // If this fails, so does the request that follows, and that says why.
  await store.answers.fetch("GetEntryPoints", store.here.value).catch(() => {});
  return chosenInputs(store);
}

/** Runs the model from the step on show, as the Run tab's form stands. */
export async function runStep(store: Store): Promise<void> {
  const { driver, ...chosen } = await freshInputs(store);
  const { device, address, compare, values, roofline, cuda_graph } = store.runForm.value;
  const first = store.answers.read("GetEntryPoints", store.here.value).value?.functions[0];
  const what = { ...store.here.value, ...chosen, function: chosen.function || (first ?? ""), compare };
  const refuse = (why: string) => (store.refusal.value = why);
  if (device === "browser") return runInBrowser(store, what, refuse);
  const isTimed = device !== "simulator";
  const extras = { values, roofline: roofline && isTimed, cuda_graph: cuda_graph && isTimed };
  await store.command(
    "RunStep",
    { ...what, ...extras, driver, device: device === "remote" ? address : device },
    refuse,
  );
}

/** It lands on the fault. Threads then has to use the sizes that showed it. */
export async function checkBranch(store: Store): Promise<void> {
  const report = await store.command("CheckBranch", {
    branch: store.here.value.branch,
    ...chosenInputs(store),
  });
  if (!report?.at) return;
  const sizes = Object.entries(report.dims).map(([name, size]) => [name, `${size}`]);
  if (report.at.tab) store.fillIn({ dims: Object.fromEntries(sizes) });
  store.visit(report.at);
}

/** It ends on the new branch, with that branch's run on show. */
export async function optimizeBranch(store: Store): Promise<void> {
  const { device, address, seconds, database } = store.runForm.value;
  const fields = {
    ...(await freshInputs(store)),
    device: device === "remote" ? address : device,
    seconds,
    database,
  };
  await store.command(
    "OptimizeBranch",
    { branch: store.here.value.branch, ...fields },
    (why) => (store.refusal.value = why),
  );
}

/** With something to `keep` in float32, or an error to stay `within`, it ends on a new branch. */
export async function driftBranch(
  store: Store,
  branch: number,
  keep: string[] = [],
  within = "",
): Promise<void> {
  const { driver: _, ...chosen } = await freshInputs(store);
  await store.command("DriftBranch", { branch, ...chosen, keep, within });
}
