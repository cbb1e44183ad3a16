import { useSignal } from "@preact/signals";
import { useStore } from "../core/store";
import { CodeDialog } from "../ui/CodeDialog";
import { Dialog } from "../ui/Dialog";
import { download, fromBase64 } from "../ui/format";
import { KINDS, TERMS } from "../ui/glossary";

const KEYS = [
  ["← →", "previous or next pass that changed something; with Shift, any pass"],
  ["↑ ↓", "in the graph, select a node; Enter opens its callee, and Backspace returns"],
  ["v g t y k r", "Overview, Graph, Text, Types, Kernels, Run"],
  ["p", "list the passes"],
  ["b", "show before and after side by side"],
  ["i", "open or close the side panel"],
  ["/", "search"],
  ["+ − 0", "zoom in, out, and to fit; Ctrl and the wheel zoom too"],
  ["o", "open or fold repeated layers"],
  ["m", "fold or open the model's modules"],
  ["Esc", "clear the selection"],
  ["?", "this list"],
];
export function MoreMenu() {
  const store = useStore();
  const dialog = store.dialog;
  const overview = store.overview.value;
  const close = () => (dialog.value = null);

  async function save(kind: "rxtrace" | "html") {
    const file = await store.command("Download", { format: kind });
    if (!file) return;
    const name = `${store.branch.value?.title}.${kind}`;
    download(name, fromBase64(file.data), "application/octet-stream");
    store.notice.value = `Saved ${name}. ${file.holds}`;
  }

  const items: [string, boolean | undefined, () => void][] = [
    ["Compare with another step…", overview?.connected, () => (dialog.value = "compare")],
    ["Copy as Python…", true, () => (dialog.value = "python")],
    ["Share a link…", !!store.host.unlinked, () => (dialog.value = "share")],
    ["Save the trace", overview?.can_save, () => save("rxtrace")],
    ["Save as one HTML file", overview?.can_save, () => save("html")],
    ["Keys and words…", true, () => (dialog.value = "keys")],
  ];

  function choose(event: MouseEvent, action: () => void) {
    (event.currentTarget as HTMLElement).closest("details")?.removeAttribute("open");
    action();
  }

  function leave(event: FocusEvent) {
    const menu = event.currentTarget as HTMLElement;
    if (!menu.contains(event.relatedTarget as Node)) menu.removeAttribute("open");
  }

  return (
    <>
      <details class="menu" onFocusOut={leave}>
        <summary aria-label="More">⋯</summary>
        <div>
          {items.map(
            ([label, enabled, action]) =>
              enabled && (
                <button type="button" onClick={(event) => choose(event, action)}>
                  {label}
                </button>
              ),
          )}
          <small>
            {store.branch.value?.title} · TVM {store.branch.value?.tvm}
          </small>
        </div>
      </details>
      {dialog.value === "python" && (
        <CodeDialog
          title={`From mod to ${store.step.value?.name}, in plain TVM`}
          answer={store.answers.read("GetPython", store.here.value)}
          onClose={close}
        />
      )}
      {dialog.value === "compare" && <CompareDialog onClose={close} />}
      {dialog.value === "share" && <ShareDialog onClose={close} onSave={() => save("html")} />}
      {dialog.value === "keys" && (
        <Dialog title="Keys and words" onClose={close}>
          <dl>{KEYS.map(([key, what]) => [<dt>{key}</dt>, <dd>{what}</dd>])}</dl>
          <h3>What a pass can do to a value</h3>
          <dl>{Object.entries(KINDS).map(([kind, what]) => [<dt>{kind}</dt>, <dd>{what}</dd>])}</dl>
          <h3>Words</h3>
          <dl>
            {Object.entries(TERMS).map(([term, what]) => term in KINDS || [<dt>{term}</dt>, <dd>{what}</dd>])}
          </dl>
        </Dialog>
      )}
    </>
  );
}

function ShareDialog({ onClose, onSave }: { onClose: () => void; onSave: () => void }) {
  const store = useStore();
  const overview = store.overview.value;
  const missing = (overview && store.host.unlinked?.(overview)) || [];
  return (
    <Dialog title="Share a link" onClose={onClose}>
      <input
        class="address"
        readOnly
        aria-label="Link"
        value={location.href}
        onFocus={(event) => event.currentTarget.select()}
      />
      <p>
        {missing.length
          ? `This link does not carry ${new Intl.ListFormat("en").format(missing)}. One HTML file carries the module and every branch, and needs no server.`
          : "This link shows the same thing to anybody who can reach this server."}
      </p>
      {missing.length > 0 && overview?.can_save && (
        <footer>
          <button type="button" class="primary" onClick={() => [onClose(), onSave()]}>
            Save as one HTML file
          </button>
        </footer>
      )}
    </Dialog>
  );
}

function CompareDialog({ onClose }: { onClose: () => void }) {
  const store = useStore();
  const branches = store.overview.value?.branches ?? [];
  const own = store.branch.value?.name ?? "";
  const branch = useSignal(branches.find((each) => each.name !== own)?.name ?? own);
  const index = useSignal(0);
  const same = useSignal<string | null>(null);
  const { id = -1, steps = [] } = branches.find((each) => each.name === branch.value) ?? {};

  async function findParting() {
    const parting = await store.command("FindParting", { branch: store.here.value.branch, base_branch: id });
    same.value = parting?.same ? branch.value : null;
    if (parting?.same) return;
    if (parting)
      store.navigate({ step: parting.step, base: { branch: branch.value, step: parting.base_step } });
    onClose();
  }

  async function buildFor(target: string) {
    const from = { branch: own, step: store.index.value };
    const request = { branch: store.here.value.branch, passes: "", options: "", target };
    if (!(await store.command("Rebuild", request))) return;
    [branch.value, index.value] = [from.branch, from.step];
  }

  const targets = store.overview.value?.targets.filter((each) => each !== store.branch.value?.target) ?? [];
  return (
    <Dialog title={`Compare ${store.step.value?.name} with`} onClose={onClose}>
      <div class="fields">
        <label>
          Branch
          <select
            value={branch}
            onChange={(event) => ([branch.value, index.value] = [event.currentTarget.value, 0])}
          >
            {branches.map((each) => (
              <option>{each.name}</option>
            ))}
          </select>
        </label>
        <label>
          Step
          <select value={index.value} onChange={(event) => (index.value = Number(event.currentTarget.value))}>
            {steps.map(
              (step, at) => (at === 0 || step.changed) && <option value={at}>{`${at} ${step.label}`}</option>,
            )}
          </select>
        </label>
      </div>
      {store.branch.value?.can_edit && (
        <div class="switches">
          <span class="quiet">To compare two targets, build this branch for</span>
          {targets.map((target) => (
            <button type="button" disabled={!!store.busy.value} onClick={() => buildFor(target)}>
              {target}
            </button>
          ))}
        </div>
      )}
      <footer>
        {same.value === branch.value && (
          <span role="status">The two branches do the same at every step.</span>
        )}
        {branch.value !== own && (
          <button type="button" onClick={findParting}>
            Go to where they part
          </button>
        )}
        <button
          type="button"
          class="primary"
          onClick={() => {
            store.navigate({ base: { branch: branch.value, step: index.value } });
            onClose();
          }}
        >
          Compare
        </button>
      </footer>
    </Dialog>
  );
}
