import { useComputed, useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { markDrawn } from "../format";
import { Unanswered } from "../panels/Unanswered";
import type { TextDiff } from "../protocol";
import { type Answer, given, next } from "../state/answers";
import { useKept } from "../state/kept";
import { useStore } from "../state/store";
import { Highlighted } from "./highlight";
import { type TextRow, textRows } from "./rows";
import { Scroller } from "./Scroller";

interface Texts {
  name: string;
  view: number;
  text: TextDiff;
  lines: string[];
  oldLines: string[];
}

export function TextView() {
  const store = useStore();
  const { answers, changes, entry } = store;
  const answer = useComputed(() =>
    next(changes.value, (): Answer<Texts | null> => {
      if (!entry.value) return given(null);
      const { name, view } = entry.value;
      return next(answers.read("GetText", { view }), (text) => {
        const before = text.before === null ? given("") : answers.read("GetScript", { script: text.before });
        return next(answers.read("GetScript", { script: text.after }), (after) =>
          next(before, (old) =>
            given({ name, view, text, lines: after.split("\n"), oldLines: old.split("\n") }),
          ),
        );
      });
    }),
  ).value;
  const shown = useKept(answer);
  useEffect(() => {
    if (answer.state !== "given") return;
    markDrawn();
    store.drawn.value = store.index.value;
  }, [answer, store.index.value]);
  return (
    <>
      {shown && <Diff key={shown.name} {...shown} />}
      <Unanswered answer={answer} />
    </>
  );
}

function Diff({ view, text, lines, oldLines }: Texts) {
  const store = useStore();
  const inKernel = store.entry.value?.kind === "tir";
  // A click looks its line up among the picture's rows.
  store.statements.picture.value;
  const opened = useSignal<ReadonlySet<number>>(new Set());
  const variable = store.selection.variable.value;
  const lineOf = (places: [number, number][]) => places.find(([id]) => id === variable)?.[1] ?? -1;
  const [pinned, pinnedOld] = [store.statements.line.value ?? lineOf(text.new_lines), lineOf(text.old_lines)];
  const rows = useMemo(
    () => textRows(text, lines.length, opened.value, pinned),
    [text, opened.value, pinned],
  );
  const variables = useMemo(() => {
    const byLine = (places: [number, number][]) =>
      new Map(places.map(([id, line]) => [line, id] as const).reverse());
    return {
      fresh: byLine(text.new_lines),
      old: byLine(text.old_lines),
      successor: new Map(text.pairs.map(([a, b]) => [b, a])),
    };
  }, [text]);
  const isChosen = (row: TextRow) =>
    row.kind !== "fold" && row.line === (row.kind === "old" ? pinnedOld : pinned);

  function draw(at: number) {
    const row = rows[at] as TextRow;
    if (row.kind === "fold") {
      return (
        <button
          type="button"
          class="line folded"
          onClick={() => (opened.value = new Set([...opened.value, row.line]))}
        >
          ⋯ {row.count} unchanged lines
        </button>
      );
    }
    const isOld = row.kind === "old";
    const words =
      row.partner === undefined
        ? undefined
        : store.answers.read("GetWords", { view, page: Math.floor(row.partner / text.page_lines) }).value;
    const own = isOld ? variables.old.get(row.line) : undefined;
    const target = own ?? variables.fresh.get(isOld ? (variables.successor.get(row.line) ?? -1) : row.line);
    return (
      <div
        class={`line ${row.kind}`}
        key={`${row.kind}${row.line}`}
        aria-current={isChosen(row)}
        onPointerUp={() =>
          inKernel ? isOld || store.select(row.line) : target !== undefined && store.select(target)
        }
      >
        <span class="gutter">
          {isOld ? "" : row.line + 1} {{ old: "−", new: "+", same: " " }[row.kind]}
        </span>
        <Highlighted
          line={(isOld ? oldLines : lines)[row.line] ?? ""}
          quiet={inKernel && store.quiet.value}
          changed={words?.find(({ line }) => line === row.partner)?.[isOld ? "old" : "new"]}
        />
      </div>
    );
  }

  return <Scroller count={rows.length} label="TVMScript" target={rows.findIndex(isChosen)} row={draw} />;
}
