import { useStore } from "../../core/store";
import { neighbour, visibleRows } from "../../core/tree";
import { counted, Prose } from "../../ui/format";
import { BranchChoice, BranchDialog } from "./Branches";
import { PassPicker } from "./PassPicker";
import { PassTree } from "./PassTree";

/** Which step this is, what its pass is for and what it did, and what can be done from here. */
export function StepBar() {
  const store = useStore();
  const [branch, step, dialog] = [store.branch.value, store.step.value, store.dialog];
  const [index, steps, mode] = [store.index.value, store.steps.value, store.mode.value];
  const rows = visibleRows(steps, store.toggled.value, index);
  const close = () => (dialog.value = null);
  const arrow = (direction: 1 | -1, label: string, sign: string) => {
    const target = neighbour(rows, index, direction);
    return (
      <button
        type="button"
        aria-label={label}
        title={`${label} (${direction > 0 ? "→" : "←"})`}
        disabled={target === undefined}
        onClick={() => store.go(target ?? index)}
      >
        {sign}
      </button>
    );
  };
  const edit = (kind: "Undo" | "Redo", enabled: boolean) => (
    <button
      type="button"
      disabled={!enabled || !!store.busy.value}
      onClick={() => store.command(kind, { branch: store.here.value.branch })}
    >
      {kind}
    </button>
  );

  return (
    <div class="step-bar">
      <div class="joined">
        {arrow(-1, "Previous change", "◀")}
        {arrow(1, "Next change", "▶")}
      </div>
      <button
        type="button"
        class="current"
        title="List every pass, with its time"
        aria-expanded={dialog.value === "tree"}
        onClick={() => (dialog.value = dialog.value === "tree" ? null : "tree")}
      >
        {mode === "kernels" ? (
          <b>Final kernels</b>
        ) : (
          <>
            <b>{step?.pipeline || step?.caption ? step.label : step?.name}</b>
            <span>
              {index}/{steps.length - 1}
            </span>
          </>
        )}
      </button>
      {dialog.value === "tree" && <PassTree onClose={close} />}
      <div class="sentences" aria-live="polite">
        {mode === "kernels" ? (
          <p class="quiet">These are the kernels that the last pass leaves.</p>
        ) : (
          <Sentences />
        )}
      </div>
      <div class="actions">
        {(mode === "graph" || mode === "text") && steps.length > 1 && (
          <button
            type="button"
            title="Show the function before this step beside the function after it"
            aria-pressed={store.place.value.beside}
            onClick={() => store.navigate({ beside: !store.place.value.beside })}
          >
            Side by side
          </button>
        )}
        {branch?.can_edit && (
          <button
            type="button"
            title="Apply a pass to this step's result"
            onClick={() => (dialog.value = "passes")}
          >
            Apply a pass
          </button>
        )}
        {(branch?.can_undo || branch?.can_redo) && (
          <div class="joined">
            {edit("Undo", branch.can_undo)}
            {edit("Redo", branch.can_redo)}
          </div>
        )}
        <BranchChoice />
      </div>
      {dialog.value === "passes" && <PassPicker onClose={close} />}
      {dialog.value === "branch" && <BranchDialog onClose={close} />}
    </div>
  );
}

function Sentences() {
  const store = useStore();
  const answer = store.isPainted.value ? store.answers.read("GetCounts", store.here.value) : null;
  const counts = store.counts.of(store.index.value) ?? answer?.value;
  const open = (tab: "changes" | "findings") => {
    store.showSide(tab);
    if (!store.showsFunction.value) store.navigate({ mode: "graph" });
  };
  return (
    <>
      <p class="quiet purpose">
        <Prose text={store.step.value?.purpose ?? ""} />
      </p>
      <p class={counts?.alarming ? "did alarming" : "did"}>
        <Prose
          text={counts?.summary ?? (answer?.state === "failed" ? "What it did here is not known." : "")}
        />{" "}
        {!!counts?.findings && (
          <button type="button" class="link" onClick={() => open("findings")}>
            See {counted(counts.findings, "finding")}
          </button>
        )}
      </p>
    </>
  );
}
