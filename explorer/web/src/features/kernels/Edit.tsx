import { useSignal } from "@preact/signals";
import { given } from "../../core/answers";
import { useStore } from "../../core/store";
import type * as P from "../../protocol";
import { CodeDialog } from "../../ui/CodeDialog";
import { Editor } from "../../ui/Editor";
import { Prose } from "../../ui/format";
import { Unanswered } from "../../ui/Unanswered";
import { timeTrialInBrowser } from "../run/browser";
import { chosenInputs } from "../run/running";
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
  const keyOf = (form: Form) => `${store.branch.value?.name} ${kernel} ${form}`;
  const drafted = FORMS.find(([name]) => store.drafts.get(keyOf(name)) !== undefined)?.[0];
  const chosenForm = useSignal<Form | null>(null);
  const form = chosenForm.value ?? drafted ?? texts.edited ?? "schedule";
  const refusal = useSignal<{ message: string; line: number | null } | null>(null);
  const copying = useSignal(false);
  const { text: seed, about, refusal: impossible } = texts[form];
  const key = keyOf(form);
  const text = store.drafts.get(key) ?? seed;
  const [isDirty, isBusy] = [text !== seed, !!store.busy.value];
  const trial = store.branch.value?.trials[kernel];
  const devices = ["auto", ...(store.overview.value?.devices ?? []), "browser"].filter(
    (name) => name !== "simulator",
  );
  const device = devices.includes(store.runForm.value.device) ? store.runForm.value.device : "auto";

  function edit(value: string) {
    chosenForm.value = form;
    store.drafts.set(key, value === seed ? null : value);
  }

  async function apply(): Promise<boolean> {
    refusal.value = null;
    const request = { branch: store.here.value.branch, kernel, form: form, text };
    const applied = await store.command(
      "EditKernel",
      request,
      (message, line) => (refusal.value = { message, line }),
    );
    if (applied) edit(seed);
    return !!applied;
  }

  async function tryIt() {
    const chosen = chosenInputs(store);
    if (isDirty && !(await apply())) return;
    const made = await store.command("TryKernel", {
      branch: store.here.value.branch,
      kernel,
      device,
      ...chosen,
    });
    if (made && device === "browser") await timeTrialInBrowser(store);
  }

  return (
    <div class="bench">
      <div class="switches">
        <div class="joined">
          {FORMS.map(([name, label]) => (
            <button
              type="button"
              aria-pressed={name === form}
              onClick={() => ([chosenForm.value, refusal.value] = [name, null])}
            >
              {label}
              {name !== form && store.drafts.get(keyOf(name)) !== undefined && " (draft)"}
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
          onChange={(event) => store.fillIn({ device: event.currentTarget.value })}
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
            key={form}
            label={`${kernel}: ${form}`}
            text={text}
            badLine={refusal.value?.line ?? null}
            onEdit={edit}
          />
        )}
        {trial && form === texts.edited && <Trial trial={trial} isStale={isDirty} />}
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
  const tone = { agrees: "good", unknown: "warning", same: "warning" }[trial.verdict] ?? "refusal";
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
          <td />
          <th>{trial.original}</th>
          <th>this edit</th>
        </tr>
        {trial.rows.map(({ label, original, edited, tone }) => (
          <tr>
            <td>
              <Prose text={label} />
            </td>
            <td>{original}</td>
            <td class={tone}>
              {edited} {{ good: "(better)", bad: "(worse)" }[tone]}
            </td>
          </tr>
        ))}
      </table>
    </section>
  );
}
