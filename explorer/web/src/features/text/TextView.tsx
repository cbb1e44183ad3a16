import { useComputed, useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { type Answer, given, next } from "../../core/answers";
import { useKept } from "../../core/kept";
import { useStore } from "../../core/store";
import type { TextDiff } from "../../protocol";
import { counted, markDrawn } from "../../ui/format";
import { Highlighted, shownText } from "../../ui/highlight";
import { Scroller } from "../../ui/Scroller";
import { useSideTitles } from "../../ui/Sides";
import { Unanswered } from "../../ui/Unanswered";
import { sideBySide, type TextRow, textRows } from "./rows";

/** A very long unchanged line, such as a signature with every weight, shows only its start until clicked. */
const [LONGEST_LINE, LINE_START] = [1000, 300];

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
  const whole = useSignal<ReadonlySet<string>>(new Set());
  const variable = store.selection.variable.value;
  const lineOf = (places: [number, number][]) => places.find(([id]) => id === variable)?.[1] ?? -1;
  const [pinned, pinnedOld] = [store.statements.line.value ?? lineOf(text.new_lines), lineOf(text.old_lines)];
  const [isBeside, titles] = [store.place.value.beside && text.before !== null, useSideTitles()];
  const quiet = inKernel && store.quiet.value;
  const rows = useMemo(() => {
    const unified = textRows(text, lines.length, opened.value, pinned);
    return isBeside ? sideBySide(unified) : unified.map((row) => [row]);
  }, [text, opened.value, pinned, isBeside]);
  const lineIn = (row: TextRow | null) =>
    (!row || row.kind === "fold"
      ? ""
      : row.kind === "old"
        ? oldLines[row.line]
        : row.oldLine === undefined
          ? lines[row.line]
          : oldLines[row.oldLine]) ?? "";
  const isCut = (row: TextRow | null) =>
    row?.kind === "same" && lineIn(row).length > LONGEST_LINE && !whole.value.has(lineIn(row));
  const textOf = (row: TextRow | null) =>
    isCut(row) ? lineIn(row).slice(0, lineIn(row).indexOf(" ", LINE_START) + 1 || LINE_START) : lineIn(row);
  const restOf = (row: TextRow | null) =>
    isCut(row) ? `⋯ ${counted(lineIn(row).length - textOf(row).length, "more character")}` : "";
  const texts = useMemo(
    () => rows.map((cells) => cells.map((row) => shownText(textOf(row), quiet) + restOf(row))),
    [rows, quiet, whole.value],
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
  const isChosen = (row: TextRow | null) =>
    !!row &&
    row.kind !== "fold" &&
    (row.kind === "old"
      ? row.line === pinnedOld || (isBeside && row.partner === pinned)
      : row.line === pinned);

  function draw(row: TextRow | null) {
    if (!row) return <div class="line absent" />;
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
        aria-current={isChosen(row)}
        onPointerUp={() =>
          inKernel ? isOld || store.select(row.line) : target !== undefined && store.select(target)
        }
      >
        <span class="gutter">
          {isOld ? isBeside && row.line + 1 : (row.oldLine ?? row.line) + 1}{" "}
          {{ old: "−", new: "+", same: " " }[row.kind]}
        </span>
        <span>
          <Highlighted
            line={textOf(row)}
            quiet={quiet}
            changed={words?.find(({ line }) => line === row.partner)?.[isOld ? "old" : "new"]}
          />
          {isCut(row) && (
            <button
              type="button"
              class="link"
              onClick={() => (whole.value = new Set([...whole.value, lineIn(row)]))}
            >
              {restOf(row)}
            </button>
          )}
        </span>
      </div>
    );
  }

  return (
    <div class="text">
      {store.place.value.beside && (
        <div class="side-titles">
          {isBeside ? (
            titles.map((title) => <h2>{title}</h2>)
          ) : (
            <h2>This step has no earlier text to set beside this one.</h2>
          )}
        </div>
      )}
      <Scroller
        texts={texts}
        label="TVMScript"
        target={rows.findIndex((cells) => cells.some(isChosen))}
        row={(at) => rows[at]?.map(draw)}
      />
    </div>
  );
}
