import { SIGNS } from "../format";
import { given, next } from "../state/answers";
import { useKept } from "../state/kept";
import { useStore } from "../state/store";
import { QuietButton } from "./QuietButton";
import { Search } from "./Search";

const GROUPS = { relax: "Relax functions", tir: "PrimFuncs", extern: "External", text: "Text only" };

export function FunctionBar() {
  const store = useStore();
  const changes = store.changes.value;
  const { functions = [], entry = undefined } =
    useKept(next(changes, ({ functions }) => given({ functions, entry: store.entry.value }))) ?? {};
  const [callers, run, asked] = [store.callers.value, store.lastRun.value, store.place.value.function];
  const lenses = (store.overview.value?.lenses ?? []).filter(
    ({ name, needs_run }) => !needs_run || run?.lenses.includes(name),
  );
  return (
    <nav class="function-bar" aria-label="Function">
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
                  <option key={name} value={name}>{`${name}${status ? `  ${SIGNS[status]}` : ""}`}</option>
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
      <select
        aria-label="Lens"
        value={store.lens.value ?? ""}
        onChange={(event) => store.navigate({ lens: event.currentTarget.value || null })}
      >
        <option value="">No lens</option>
        {lenses.map(({ name, summary }) => (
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
      <Search />
    </nav>
  );
}
