import { useCallback } from "preact/hooks";
import { given, next } from "../core/answers";
import { useKept } from "../core/kept";
import { useStore } from "../core/store";
import { Term } from "../ui/format";
import { QuietButton } from "../ui/QuietButton";

const GROUPS = {
  relax: "Relax functions",
  tir: "Kernels (PrimFuncs)",
  extern: "External",
  text: "Text only",
};

export function FunctionBar() {
  const store = useStore();
  const changes = store.changes.value;
  const { functions = [], entry = undefined } =
    useKept(next(changes, ({ functions }) => given({ functions, entry: store.entry.value }))) ?? {};
  const [callers, asked] = [store.callers.value, store.place.value.function];
  const holdTools = useCallback(
    (element: HTMLElement | null) => {
      store.tools.value = element;
    },
    [store],
  );
  return (
    <div class="function-bar">
      {callers.map((name, at) => (
        <button type="button" class="link" onClick={() => store.open(name, callers.slice(0, at))}>
          {name} ›
        </button>
      ))}
      <select
        aria-label="Function"
        value={entry?.name}
        onChange={(event) => store.open(event.currentTarget.value)}
      >
        {Object.entries(GROUPS).map(([kind, label]) => {
          const own = functions.filter((each) => each.kind === kind);
          return (
            own.length > 0 && (
              <optgroup label={label}>
                {own.map(({ name, status }) => (
                  <option key={name} value={name}>{`${name}${status ? ` (${status})` : ""}`}</option>
                ))}
              </optgroup>
            )
          );
        })}
      </select>
      {changes.value && asked !== null && entry && ![entry.name, entry.split_from].includes(asked) && (
        <span class="quiet absent" role="status">
          This step has no {asked}.
        </span>
      )}
      <span class="quiet">
        <Term of="lens">Lens</Term>
      </span>
      <select
        aria-label="Lens"
        value={store.lens.value ?? ""}
        onChange={(event) => store.navigate({ lens: event.currentTarget.value || null })}
      >
        <option value="">none</option>
        {store.lenses.value.map(({ name, summary }) => (
          <option value={name} title={summary}>
            {name}
          </option>
        ))}
      </select>
      {entry?.kind === "tir" && store.mode.value === "text" && <QuietButton />}
      {entry?.kind === "tir" && store.step.value?.schedules && store.branch.value?.can_edit && (
        <button type="button" disabled={!!store.busy.value} onClick={() => store.openSchedule(entry.name)}>
          Step its schedule
        </button>
      )}
      {entry?.kind === "tir" && store.step.value?.caption && store.branch.value?.can_edit && (
        <button
          type="button"
          onClick={() => store.navigate({ mode: "kernels", kernel: entry.name, tab: "Edit" })}
        >
          Edit
        </button>
      )}
      <div class="tools" ref={holdTools} />
      {!store.isSideOpen.value && (
        <button
          type="button"
          title="Changes, the selected value, findings and the lens"
          onClick={() => (store.isSideOpen.value = true)}
        >
          Side panel
        </button>
      )}
    </div>
  );
}
