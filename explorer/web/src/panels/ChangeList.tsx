import { Kind, Prose, SIGNS } from "../format";
import type { ChangeRow, FindingGroup } from "../protocol";
import { useKept } from "../state/kept";
import { useSeen } from "../state/seen";
import { type Store, useStore } from "../state/store";
import { OfferButton } from "./OfferButton";
import { Unanswered } from "./Unanswered";

export function ChangeList() {
  const store = useStore();
  const changes = store.changes.value;
  const groups = useKept(changes)?.groups ?? [];
  // Findings can take longer than the graph, so they are asked for once that is there.
  const asked =
    store.drawn.value === store.index.value ? store.answers.read("GetFindings", store.here.value) : null;
  const entry = store.entry.value;
  const inside = entry?.kind === "tir" && entry.status === "rewritten" ? entry : null;
  const findings = asked?.value ?? [];
  return (
    <section class="changes" aria-label="Changes and findings" key={store.index.value}>
      {findings.map((group) => (
        <Findings group={group} />
      ))}
      {inside && <Inside name={inside.name} view={inside.view} />}
      {groups.map((group, at) => (
        <details open={at === 0 && !findings.length && !inside}>
          <summary>
            <Kind kind={group.kind}>{group.heading}</Kind>
          </summary>
          {group.rows.map((row) => (
            <Change row={row} />
          ))}
          {group.more > 0 && (
            <p class="quiet">
              and {group.more} more; search for “{group.kind}” to find them
            </p>
          )}
        </details>
      ))}
      {asked?.state === "failed" && <p class="quiet">Its findings are not known. {asked.message}</p>}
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
  const asks =
    isSeen &&
    kernel?.kind === "tir" &&
    kernel.status === "rewritten" &&
    store.drawn.value === store.index.value;
  const gist = (asks && store.answers.read("GetDetails", { view: kernel.view }).value?.gist) || "";
  const where =
    row.name === null
      ? row.function
      : `${row.function === store.entry.value?.name ? "" : `${row.function}: `}${row.name || "_"}`;
  return (
    <button
      type="button"
      class="row"
      ref={element}
      aria-current={at >= 0}
      title={row.variables.length > 1 ? "Click again for the next one" : undefined}
      onClick={() => (next === undefined ? store.open(row.function) : store.select(next, row.function, true))}
    >
      <code class="where">{where}</code>
      <span class="count">
        {row.variables.length > 1 &&
          (at >= 0 ? `${at + 1}/${row.variables.length}` : `× ${row.variables.length}`)}
      </span>
      <span class="what">
        {row.label && <span class="quiet">{row.label} </span>}
        {!(row.only_inside && gist) && <code>{[row.before, row.after].filter(Boolean).join("  →  ")} </code>}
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
          <Kind kind="rewritten">{`${changes.length} change${changes.length > 1 ? "s" : ""} inside ${name}`}</Kind>
        </summary>
        {changes.map(({ kind, message, lines }) => (
          <button
            type="button"
            class="row finding"
            aria-current={line !== null && lines.includes(line)}
            onClick={() => store.select(lines[(lines.indexOf(line ?? -1) + 1) % lines.length] ?? null)}
          >
            <span class={`kind ${kind}`}>{SIGNS[kind]}</span> <Prose text={message} />
          </button>
        ))}
      </details>
    )
  );
}

function Findings({ group }: { group: FindingGroup }) {
  const store = useStore();
  return (
    <details open={group.count === 1}>
      <summary>
        <span class="kind finding">! {group.lens}</span> <Prose text={group.cause} />{" "}
        {group.count > 1 && <span class="count">× {group.count}</span>}
      </summary>
      {group.items.map((item) => (
        <button
          type="button"
          class="row finding"
          onClick={() => {
            store.navigate({ lens: group.lens });
            store.select(item.variable, item.function, true);
          }}
        >
          <span>
            <Prose text={item.message} />
          </span>
        </button>
      ))}
      <OfferButton offer={group.offer} />
    </details>
  );
}
