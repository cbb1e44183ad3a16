import { useSignal } from "@preact/signals";
import { Prose } from "../format";
import { Unanswered } from "../panels/Unanswered";
import { checkBranch, chosenInputs } from "../state/running";
import { type RunForm, useStore } from "../state/store";
import { RunResults } from "./RunReport";

const DEVICES = ["auto", "cpu", "cuda", "webgpu", "metal", "simulator", "remote"];
const SWITCHES = [
  ["values", "Values", "Summarise every binding's value"],
  ["compare", "Compare with the CPU", "For a run on a GPU"],
  ["roofline", "Roofline", "Measure the device's ceilings too"],
  ["cuda_graph", "CUDA graphs", "Time them against off"],
] as const;

export function RunView() {
  const store = useStore();
  const refusal = useSignal("");
  const overview = store.overview.value;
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
  const set = (patch: Partial<RunForm>) => (store.runForm.value = { ...store.runForm.value, ...patch });

  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const { file: _, address, ...settings } = form;
    const refuse = (why: string) => (refusal.value = why);
    refuse("");
    const chosen = await chosenInputs(store, refuse);
    const device = form.device === "remote" ? address : form.device;
    const timed = { roofline: form.roofline && !simulates, cuda_graph: form.cuda_graph && !simulates };
    if (chosen)
      store.command(
        "RunStep",
        { ...settings, ...store.here.value, ...chosen, ...timed, device, function: name },
        refuse,
      );
  }

  return (
    <div class="run">
      <form onSubmit={submit}>
        <div class="fields">
          <label>
            Device
            <select value={form.device} onChange={(event) => set({ device: event.currentTarget.value })}>
              {DEVICES.map((name) => (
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
                placeholder="8, or a list"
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
                value={`${form.file.name} ×`}
                onClick={() => set({ file: null })}
              />
            </label>
          ) : (
            <label key="choose">
              Inputs (.npz; the rest are generated)
              <input
                type="file"
                accept=".npz"
                onChange={(event) => set({ file: event.currentTarget.files?.[0] ?? null })}
              />
            </label>
          )}
        </div>
        <div class="switches">
          <button type="submit" class="primary" disabled={!!store.busy.value || !signature}>
            Run from {store.step.value?.name}
          </button>
          <button
            type="button"
            title="Look for a pass at fault in this branch, with these inputs"
            disabled={!!store.busy.value || !signature}
            onClick={() => checkBranch(store)}
          >
            Check
          </button>
          {SWITCHES.slice(0, simulates ? 2 : undefined).map(([name, label, hint]) => (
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
        <Unanswered answer={answer} />
      </form>
      {refusal.value && (
        <p class="refusal" role="alert">
          <Prose text={refusal.value} />
        </p>
      )}
      {runs.length > 0 && <RunResults runs={runs} />}
    </div>
  );
}
