import { useSignal } from "@preact/signals";
import { useStore } from "../../core/store";
import { Dialog } from "../../ui/Dialog";
import { counted } from "../../ui/format";

export function BranchChoice() {
  const store = useStore();
  const [branches, branch] = [store.overview.value?.branches ?? [], store.branch.value];

  function switchTo(name: string) {
    store.toggled.value = new Set();
    const length = branches.find((each) => each.name === name)?.steps.length ?? 1;
    store.navigate({ branch: name, step: Math.min(store.index.value, length - 1) });
  }

  if (branches.length < 2) return null;
  return (
    <div class="joined">
      <select
        aria-label="Branch"
        title="A branch is one sequence of passes. A pass that is applied midway starts a new one."
        value={branch?.name}
        onChange={(event) => switchTo(event.currentTarget.value)}
      >
        {branches.map((each) => (
          <option key={each.name}>{each.name}</option>
        ))}
      </select>
      {branch?.can_edit && (
        <button
          type="button"
          aria-label="Rename or delete this branch"
          title="Rename or delete this branch"
          onClick={() => (store.dialog.value = "branch")}
        >
          ✎
        </button>
      )}
    </div>
  );
}

export function BranchDialog({ onClose }: { onClose: () => void }) {
  const store = useStore();
  const { id: branch = -1, name: old = "", steps = [], can_delete } = store.branch.value ?? {};
  const [name, refusal, isAsking] = [useSignal(old), useSignal(""), useSignal(false)];
  const refuse = (why: string) => (refusal.value = why);

  async function rename(event: SubmitEvent) {
    event.preventDefault();
    const step = store.index.value;
    if (!(await store.command("RenameBranch", { branch, name: name.value }, refuse))) return;
    store.adopt({ step });
    finish();
  }

  function finish() {
    onClose();
    store.drafts.reload().catch(() => {});
  }

  async function remove() {
    if (!isAsking.value) isAsking.value = true;
    else if (await store.command("DeleteBranch", { branch }, refuse)) finish();
  }

  return (
    <Dialog title={`Rename or delete “${old}”`} onClose={onClose}>
      <form class="branch-form" onSubmit={rename}>
        <div class="fields">
          <label>
            Name
            <input required value={name} onInput={(event) => (name.value = event.currentTarget.value)} />
          </label>
        </div>
        <footer>
          <span class="bad" role="status">
            {refusal.value ||
              (isAsking.value && `Deleting its ${counted(steps.length - 1, "step")} cannot be undone.`)}
          </span>
          {can_delete && (
            <button type="button" disabled={!!store.busy.value} onClick={remove}>
              {isAsking.value ? "Delete it for good" : "Delete"}
            </button>
          )}
          <button type="submit" class="primary" disabled={name.value === old || !!store.busy.value}>
            Rename
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
