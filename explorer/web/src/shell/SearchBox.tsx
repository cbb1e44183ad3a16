import { useComputed, useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { type Answer, given, next } from "../core/answers";
import { type Store, useStore } from "../core/store";
import { find } from "./search";

interface Match {
  node: number | null;
  members: [variable: number, label: string][];
  line: number | null;
}

/** Lines in the Text view. Elsewhere nodes, each with its own words and its lines of TVMScript. */
export function matchesOf({ query, entry, answers, isRaw, mode, statements }: Store): Answer<Match[]> {
  const view = entry.value?.view;
  if (!query.value.trim() || view === undefined) return given([]);
  if (entry.value?.kind === "tir" && mode.value !== "text")
    return next(statements.picture.value, ({ rows }) =>
      given(
        find(query.value, rows, ({ label, text, loops, block, change }) =>
          [label, text, block, change, ...loops.flatMap((loop) => [loop.name, loop.binding])].join(" "),
        ).map((row) => ({ node: null, members: [], line: row.lines[0] ?? null })),
      ),
    );
  const index =
    entry.value?.kind === "tir" ? given([]) : answers.read("GetIndex", { view, raw: isRaw.value });
  return next(answers.read("GetText", { view }), (text) =>
    next(answers.read("GetScript", { script: text.after }), (script) =>
      next(index, (rows): Answer<Match[]> => {
        const [lines, lineOf] = [script.split("\n"), new Map(text.new_lines)];
        const labels = (match: Match) => match.members.map(([, label]) => label).join(" ");
        if (mode.value === "text") {
          const bound = Map.groupBy(
            rows.flatMap((row) => row.members),
            ([variable]) => lineOf.get(variable),
          );
          const words = new Map(rows.map((row) => [row.members[0]?.[0], row.origins]));
          const from = (match: Match) => match.members.map(([variable]) => words.get(variable)).join(" ");
          const all = lines.map((_, line) => ({ node: null, members: bound.get(line) ?? [], line }));
          return given(find(query.value, all, (each) => `${labels(each)} ${lines[each.line]} ${from(each)}`));
        }
        // The signature is one line for all the parameters, so it is no node's own.
        const own = (row: Match) =>
          [row.line, ...row.members.map(([variable]) => lineOf.get(variable))]
            .map((at) => lines[at ?? -1] ?? "")
            .filter((line) => !line.startsWith("def "));
        return given(
          find(
            query.value,
            rows,
            (row) => `${labels(row)} ${row.words} ${row.origins} ${own(row).join(" ")}`,
          ),
        );
      }),
    ),
  );
}

export function Search() {
  const store = useStore();
  const position = useSignal(-1);
  const answer = useComputed(() => matchesOf(store)).value;
  const matches = answer.value ?? [];
  useLayoutEffect(() => {
    position.value = -1;
  }, [store.query.value]);

  function onKeyDown(event: KeyboardEvent) {
    const input = event.currentTarget as HTMLInputElement;
    if (event.key === "Escape") {
      store.query.value = "";
      input.closest<HTMLElement>(".viewer")?.focus();
    }
    const view = store.entry.value?.view;
    if (event.key !== "Enter" || !matches.length || view === undefined) return;
    const named = (match?: Match) => match?.members.find(([, label]) => label === store.query.value.trim());
    const exact = position.value < 0 ? matches.findIndex(named) : -1;
    position.value =
      exact >= 0
        ? exact
        : (Math.max(position.value, event.shiftKey ? 0 : -1) + matches.length + (event.shiftKey ? -1 : 1)) %
          matches.length;
    const match = matches[position.value] as Match;
    store.select((named(match) ?? match.members[0])?.[0] ?? null, undefined, true);
    if (match.line === null) return;
    store.statements.pin(match.line);
    if (!match.members.length && store.entry.value?.kind !== "tir") store.navigate({ mode: "text" });
  }

  const count =
    position.value < 0 || position.value >= matches.length
      ? `${matches.length} found`
      : `${position.value + 1}/${matches.length}`;
  return (
    <div class="search">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search  /"
        title="Any words on screen, a module, a source line, a dtype, a symbol or a kind of change. Enter goes to the next."
        value={store.query}
        onInput={(event) => {
          store.query.value = event.currentTarget.value;
          if (!store.showsFunction.value) store.navigate({ mode: "graph" });
        }}
        onKeyDown={onKeyDown}
      />
      {store.query.value && store.showsFunction.value && (
        <output>{{ pending: "…", failed: "no answer", given: count }[answer.state]}</output>
      )}
    </div>
  );
}
