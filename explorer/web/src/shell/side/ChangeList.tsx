import { useKept } from "../../core/kept";
import { type Store, useStore } from "../../core/store";
import type { ChangeRow } from "../../protocol";
import { counted, Kind, Path, Prose } from "../../ui/format";
import { Highlighted } from "../../ui/highlight";
import { useSeen } from "../../ui/seen";
import { Unanswered } from "../../ui/Unanswered";

export function ChangeList() {
  const store = useStore();
  const [changes, step, entry] = [store.changes.value, store.step.value, store.entry.value];
  const groups = useKept(changes)?.groups ?? [];
  const inside = entry?.kind === "tir" && entry.status === "rewritten" ? entry : null;
  const losses = !store.base.value && step?.losses;
  return (
    <section class="changes" aria-label="Changes" key={store.index.value}>
      {step?.caption && (
        <p class="caption">
          <code>
            <Highlighted line={step.caption.code} quiet />
          </code>
          <span class="quiet">{step.caption.about}</span>
        </p>
      )}
      {inside && <Inside name={inside.name} view={inside.view} />}
      {groups.map((group, at) => (
        <details open={at === 0 && !inside}>
          <summary>
            <Kind kind={group.kind}>{group.heading}</Kind>
          </summary>
          <p class="quiet">
            <Prose text={group.meaning} /> {group.kind === "widened" && losses && <Prose text={losses} />}
          </p>
          {group.rows.map((row) => (
            <Change row={row} />
          ))}
          {group.more > 0 && (
            <p class="quiet">
              There are {group.more} more. Search for “{group.kind}” to find them.
            </p>
          )}
        </details>
      ))}
      {changes.value && !groups.length && <p class="quiet">{withoutChanges(store)}</p>}
      <Unanswered answer={changes} />
    </section>
  );
}

function withoutChanges(store: Store): string {
  if (store.step.value?.error) return "This pass failed, so it left no module to compare.";
  if (store.base.value) return "The two are the same.";
  return store.index.value === 0
    ? "This is the input. Press → or ▶ for the first pass that changes it."
    : "This pass changed nothing.";
}

function Change({ row }: { row: ChangeRow }) {
  const store = useStore();
  const found = store.selection.found.value;
  const at = found?.function === row.function ? row.variables.indexOf(found.variable ?? -1) : -1;
  const next = row.variables[(at + 1) % row.variables.length];
  const [element, isSeen] = useSeen<HTMLButtonElement>();
  const kernel = store.changes.value.value?.functions.find((each) => each.name === row.function);
  const asks = isSeen && kernel?.kind === "tir" && kernel.status === "rewritten" && store.isPainted.value;
  const gist = (asks && store.answers.read("GetDetails", { view: kernel.view }).value?.gist) || "";
  const where =
    row.name === null
      ? row.function
      : `${row.function === store.entry.value?.name ? "" : `${row.function}: `}${row.known_as ?? (row.name || "_")}`;
  return (
    <button
      type="button"
      class="row"
      ref={element}
      aria-current={at >= 0}
      title={row.variables.length > 1 ? "Click again for the next one" : undefined}
      onClick={() =>
        next === undefined
          ? store.open(row.function)
          : store.fromSide(() => store.select(next, row.function, true))
      }
    >
      <b class="where">
        <Path name={where} />
      </b>
      <span class="count">
        {row.variables.length > 1 &&
          (at >= 0 ? `${at + 1} of ${row.variables.length}` : `and ${row.variables.length - 1} like it`)}
      </span>
      <span class="what">
        {row.label && <span class="quiet">{row.label} </span>}
        {!(row.only_inside && gist) && <code>{[row.before, row.after].filter(Boolean).join(" → ")} </code>}
        <Prose text={gist} />
      </span>
    </button>
  );
}

function Inside({ name, view }: { name: string; view: number }) {
  const store = useStore();
  const answer = store.answers.read("GetDetails", { view });
  const [changes, line] = [answer.value?.changes ?? [], store.statements.line.value];
  if (answer.state === "failed")
    return (
      <p class="quiet">
        What changed inside {name} is not known. {answer.message}
      </p>
    );
  return (
    changes.length > 0 && (
      <details open class="inside">
        <summary>
          <Kind kind="rewritten">{`${counted(changes.length, "change")} inside ${name}`}</Kind>
        </summary>
        {changes.map(({ kind, message, lines }) => (
          <button
            type="button"
            class={`row finding ${kind}`}
            aria-current={line !== null && lines.includes(line)}
            onClick={() => store.select(lines[(lines.indexOf(line ?? -1) + 1) % lines.length] ?? null)}
          >
            <Prose text={message} />
          </button>
        ))}
      </details>
    )
  );
}
