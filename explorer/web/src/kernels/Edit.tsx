import { useSignal } from "@preact/signals";
import { Prose } from "../format";
import { CodeDialog } from "../panels/CodeDialog";
import { Unanswered } from "../panels/Unanswered";
import type * as P from "../protocol";
import { given } from "../state/answers";
import { chosenInputs } from "../state/running";
import { useStore } from "../state/store";
import { Editor } from "../views/Editor";
import { Sizes } from "./Sizes";

type Form = P.EditKernel["form"];
const FORMS: [Form, string][] = [
  ["schedule", "Schedule"],
  ["tir", "TIR"],
];

export function Edit({ kernel }: { kernel: string }) {
  const store = useStore();
  const branch = store.here.value.branch;
  const answer = store.slowAnswers.read("GetKernelTexts", { branch, kernel });
  return (
    <div class="view">
      {answer.value && <Bench key={`${branch} ${kernel}`} kernel={kernel} texts={answer.value} />}
      <Unanswered answer={answer} />
    </div>
  );
}

function Bench({ kernel, texts }: { kernel: string; texts: P.KernelTexts }) {
  const store = useStore();
  const form = useSignal<Form>(texts.edited ?? "schedule");
  const refusal = useSignal<{ message: string; line: number | null } | null>(null);
  const [edits, copying] = [useSignal(0), useSignal(false)];
  const { text: seed, about, refusal: impossible } = texts[form.value];
  // A draft outlives a change of view and a reload.
  const key = `relax-explorer ${store.branch.value?.title} ${store.branch.value?.name} ${kernel} ${form.value}`;
  edits.value;
  const text = sessionStorage.getItem(key) ?? seed;
  const [isDirty, isBusy] = [text !== seed, !!store.busy.value];
  const trial = store.trials.value[`${store.here.value.branch} ${kernel}`];
  const devices = ["auto", ...(store.overview.value?.devices ?? [])].filter((name) => name !== "simulator");
  const device = devices.includes(store.runForm.value.device) ? store.runForm.value.device : "auto";

  function edit(value: string) {
    if (value === seed) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, value);
    edits.value++;
  }

  async function apply(): Promise<boolean> {
    refusal.value = null;
    const request = { branch: store.here.value.branch, kernel, form: form.value, text };
    const applied = await store.command(
      "EditKernel",
      request,
      (message, line) => (refusal.value = { message, line }),
    );
    if (applied) edit(seed);
    return !!applied;
  }

  async function tryIt() {
    const chosen = await chosenInputs(store, (why) => (store.problem.value = why));
    if (!chosen || (isDirty && !(await apply()))) return;
    const branch = store.here.value.branch;
    const found = await store.command("TryKernel", { branch, kernel, device, ...chosen });
    if (found) store.trials.value = { ...store.trials.value, [`${branch} ${kernel}`]: found };
  }

  return (
    <div class="bench">
      <div class="switches">
        <div class="joined">
          {FORMS.map(([name, label]) => (
            <button
              type="button"
              aria-pressed={name === form.value}
              onClick={() => ([form.value, refusal.value] = [name, null])}
            >
              {label}
            </button>
          ))}
        </div>
        <button
          type="button"
          disabled={!isDirty || isBusy}
          title="Make a branch with this edit"
          onClick={apply}
        >
          Apply
        </button>
        <button
          type="button"
          class="primary"
          disabled={!(isDirty || texts.edited) || isBusy}
          title="Against the original"
          onClick={tryIt}
        >
          Check and time
        </button>
        <select
          aria-label="Device"
          value={device}
          onChange={(event) =>
            (store.runForm.value = { ...store.runForm.value, device: event.currentTarget.value })
          }
        >
          {devices.map((name) => (
            <option>{name}</option>
          ))}
        </select>
        <Sizes />
        <button
          type="button"
          disabled={isDirty}
          title={isDirty ? "Apply the edit first" : ""}
          onClick={() => (copying.value = true)}
        >
          Copy as Python…
        </button>
        {isDirty && (
          <button type="button" class="link" onClick={() => edit(seed)}>
            Revert
          </button>
        )}
      </div>
      {refusal.value || impossible ? (
        <p class="refusal" role="alert">
          <Prose text={refusal.value?.message ?? impossible ?? ""} />
        </p>
      ) : (
        <p class="quiet">{about}</p>
      )}
      <div class="halves">
        {!impossible && (
          <Editor
            key={form.value}
            label={`${kernel}: ${form.value}`}
            text={text}
            badLine={refusal.value?.line ?? null}
            onEdit={edit}
          />
        )}
        {trial && form.value === texts.edited && <Trial trial={trial} isStale={isDirty} />}
      </div>
      {copying.value && (
        <CodeDialog
          title={`${kernel}, in plain TVM`}
          answer={given(texts.python)}
          onClose={() => (copying.value = false)}
        />
      )}
    </div>
  );
}

function Trial({ trial, isStale }: { trial: P.KernelTrial; isStale: boolean }) {
  const tone = { agrees: "good", unknown: "warning" }[trial.verdict] ?? "refusal";
  return (
    <section class="trial" aria-label="Trial">
      {isStale && <p class="warning">This is for the text as it was last applied.</p>}
      <p class={tone}>
        {trial.verdict === "agrees" && "✓ "}
        <Prose text={trial.message} />
      </p>
      <p class="quiet">{trial.notes.join(" ")}</p>
      <table class="data">
        <tr>
          <th />
          <th>{trial.original}</th>
          <th>this edit</th>
        </tr>
        {trial.rows.map(({ label, original, edited, tone }) => (
          <tr>
            <td title={label}>{label}</td>
            <td>{original}</td>
            <td class={tone}>
              {edited} {{ good: "▼", bad: "▲" }[tone]}
            </td>
          </tr>
        ))}
      </table>
    </section>
  );
}
