import { useSignal } from "@preact/signals";
import { type RunForm, useStore } from "../../core/store";
import { Prose } from "../../ui/format";
import { TERMS } from "../../ui/glossary";
import { Unanswered } from "../../ui/Unanswered";
import { runInBrowser } from "./browser";
import { RunResults } from "./RunReport";
import { chooseFile, driftBranch, optimizeBranch, runStep } from "./running";
import { Tuning } from "./Tuning";

const SWITCHES = [
  ["values", "Values", "Keep a summary of every value, to show on the graph"],
  [
    "compare",
    "Compare with the CPU",
    "After a run on a GPU, run the model on the CPU too, and compare the results",
  ],
  ["roofline", "Roofline", TERMS.roofline],
  ["cuda_graph", "CUDA graphs", "Time the model with and without CUDA graphs"],
] as const;

export function RunView() {
  const store = useStore();
  const overview = store.overview.value;
  if (overview?.has_plan && !overview.can_run) return <PreparedRun />;
  if (!overview?.can_run && overview?.runs.length)
    return (
      <div class="run">
        <RunResults runs={overview.runs} />
      </div>
    );
  if (!overview?.can_run)
    return (
      <p class="empty">
        {overview?.restriction ?? "Running needs the live module, which a saved trace does not hold."}
      </p>
    );
  const [form, runs] = [store.runForm.value, overview.runs];
  const answer = store.answers.read("GetEntryPoints", store.here.value);
  const signature = answer.value;
  const name = signature?.functions.find((each) => each === form.function) ?? signature?.functions[0] ?? "";
  const simulates = form.device === "simulator";
  const inBrowser = form.device === "browser";
  const driver = (!inBrowser && signature?.drivers.find((each) => each === form.driver)) || "";
  const switches = SWITCHES.filter(
    ([name]) =>
      name === "compare" ||
      !(inBrowser || (simulates && name !== "values") || (driver && name === "roofline")),
  );
  const set = (patch: Partial<RunForm>) => store.fillIn(patch);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    runStep(store);
  }

  return (
    <div class="run">
      <form onSubmit={submit}>
        <div class="fields">
          <label>
            Device
            <select value={form.device} onChange={(event) => set({ device: event.currentTarget.value })}>
              {["auto", ...(store.overview.value?.devices ?? []), "browser", "remote"].map((name) => (
                <option>{name}</option>
              ))}
            </select>
          </label>
          {form.device === "remote" && (
            <label>
              Address
              <input
                value={form.address}
                onInput={(event) => set({ address: event.currentTarget.value })}
                required
                placeholder="rpc://host:9090/cuda"
              />
            </label>
          )}
          {!inBrowser && !!signature?.drivers.length && (
            <label title="A function of this notebook that takes (vm, device), and makes the calls itself">
              Driver
              <select value={driver} onChange={(event) => set({ driver: event.currentTarget.value })}>
                <option value="">none</option>
                {signature.drivers.map((name) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            </label>
          )}
          {!driver && (
            <>
              <label>
                Function
                <select
                  name="function"
                  value={name}
                  onChange={(event) => set({ function: event.currentTarget.value })}
                >
                  {signature?.functions.map((name) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </label>
              {signature?.dims.map((name) => (
                <label key={name} title="One size, or several to sweep: 16, 64, 256">
                  {name}
                  <input
                    name={`dim ${name}`}
                    size={11}
                    placeholder={inBrowser ? "8" : "8, or a list"}
                    value={form.dims[name] ?? ""}
                    onInput={(event) => set({ dims: { ...form.dims, [name]: event.currentTarget.value } })}
                  />
                </label>
              ))}
              {form.file ? (
                <label>
                  Inputs (the rest are generated)
                  <input
                    type="button"
                    title="Leave these inputs out"
                    value={`${form.file} ×`}
                    onClick={() => chooseFile(store, null)}
                  />
                </label>
              ) : (
                <label key="choose">
                  Inputs (.npz; the rest are generated)
                  <input
                    type="file"
                    accept=".npz"
                    onChange={(event) => chooseFile(store, event.currentTarget.files?.[0] ?? null)}
                  />
                </label>
              )}
            </>
          )}
        </div>
        <div class="switches">
          <button type="submit" class="primary" disabled={!!store.busy.value || !signature}>
            Run from {store.step.value?.caption ? store.step.value.label : store.step.value?.name}
          </button>
          <button
            type="button"
            title="Schedule the kernels in a new branch, and keep only what leaves the result right. A dimension that has a size above is fixed."
            disabled={!!store.busy.value || !signature || simulates || inBrowser}
            onClick={() => optimizeBranch(store)}
          >
            Optimize
          </button>
          <button
            type="button"
            title="Compare every value after your passes with the input's. With no passes, it tries float16."
            disabled={!!store.busy.value || !signature || !!driver}
            onClick={() => driftBranch(store, store.here.value.branch)}
          >
            Drift
          </button>
          <span class="gap" />
          <div class="switches">
            {switches.map(([name, label, hint]) => (
              <label title={hint}>
                <input
                  type="checkbox"
                  checked={form[name]}
                  onChange={(event) => set({ [name]: event.currentTarget.checked })}
                />{" "}
                {label}
              </label>
            ))}
          </div>
        </div>
        <Unanswered answer={answer} />
      </form>
      <Tuning refuse={(why) => (store.refusal.value = why)} />
      <Refused why={store.refusal.value} />
      {runs.length > 0 ? <RunResults runs={runs} /> : <Introduction />}
    </div>
  );
}

function Introduction() {
  return (
    <section>
      <dl class="introduction">
        <dt>Run</dt>
        <dd>
          compiles the model from this step and times it, and then times each kernel to show what is slow.
        </dd>
        <dt>Optimize</dt>
        <dd>
          schedules the kernels for the device in a new branch, and keeps only what leaves the result right.
        </dd>
        <dt>Drift</dt>
        <dd>compares every value before and after your passes, or in float16 if you have applied none.</dd>
      </dl>
    </section>
  );
}

/** For a reader who may run no code on the server, or who has no server. */
function PreparedRun() {
  const store = useStore();
  const refusal = useSignal("");
  const runs = [...(store.overview.value?.runs ?? []), ...store.offlineRuns.value];

  function submit(event: SubmitEvent) {
    event.preventDefault();
    refusal.value = "";
    runInBrowser(store, null, (why) => (refusal.value = why));
  }

  return (
    <div class="run">
      <form onSubmit={submit}>
        <p>
          This module has been compiled for WebGPU ahead of time, with fixed sizes and inputs. Its kernels can
          run on your own GPU, in this browser.
        </p>
        <div class="switches">
          <button type="submit" class="primary" disabled={!!store.busy.value}>
            Run in this browser
          </button>
          {store.overview.value?.restriction && (
            <span class="quiet">Any other run needs the server's token.</span>
          )}
        </div>
      </form>
      <Refused why={refusal.value} />
      {runs.length > 0 && <RunResults runs={runs} />}
    </div>
  );
}

function Refused({ why }: { why: string }) {
  return why ? (
    <p class="refusal" role="alert">
      <Prose text={why} />
    </p>
  ) : null;
}
