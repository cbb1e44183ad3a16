import { toBase64 } from "../format";
import type { Store } from "./store";

/** Below the size of message that Jupyter and Panel accept. */
export const LARGEST_MESSAGE = 6 * 2 ** 20;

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
export async function optimizeBranch(store: Store, refuse: (why: string) => unknown): Promise<void> {
  const { device, address, seconds, database } = store.runForm.value;
  const fields = {
    ...chosenInputs(store),
    device: device === "remote" ? address : device,
    seconds,
    database,
  };
  await store.command("OptimizeBranch", { branch: store.here.value.branch, ...fields }, refuse);
}

/** With something to `keep` in float32, or an error to stay `within`, it ends on a new branch. */
export async function driftBranch(
  store: Store,
  branch: number,
  keep: string[] = [],
  within = "",
): Promise<void> {
  const { driver: _, ...chosen } = chosenInputs(store);
  await store.command("DriftBranch", { branch, ...chosen, keep, within });
}
