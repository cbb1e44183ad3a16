import { useComputed } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { markDrawn } from "../format";
import { matchesOf } from "../panels/Search";
import { Unanswered } from "../panels/Unanswered";
import { next } from "../state/answers";
import { useKept } from "../state/kept";
import { type Store, useStore } from "../state/store";
import { neighbour, visibleRows } from "../state/tree";
import { TextView } from "../views/TextView";
import { Picture } from "./Picture";

const PREFETCH_AFTER = 60;

/** The Graph view of a PrimFunc. */
export function KernelPicture() {
  const store = useStore();
  const answer = useComputed(() => next(store.changes.value, () => store.statements.picture.value)).value;
  const picture = useKept(answer);
  const matches = useComputed(() => new Set(matchesOf(store).value?.map((match) => match.line))).value;
  const marks = store.reading.value.value?.marks ?? [];
  useEffect(() => {
    if (answer.state !== "given") return;
    markDrawn();
    store.drawn.value = store.index.value;
    // What fails here fails again, and is shown, when the user gets there.
    const timer = setTimeout(() => prefetch(store).catch(() => {}), PREFETCH_AFTER);
    return () => clearTimeout(timer);
  }, [answer, store.index.value]);
  if (picture && !picture.rows.length) return <TextView />;
  return (
    <>
      {picture && (
        <Picture
          picture={picture}
          chosen={store.statements.label.value}
          onChoose={(row) => store.select(row.lines[0] ?? null)}
          classOf={(row) => (matches.has(row.lines[0] ?? -1) ? "is-match" : "")}
          beside={(row) =>
            marks
              .filter((mark) => row.lines.includes(mark.variable))
              .slice(0, 1)
              .map((mark) => <span class="mark">{mark.text}</span>)
          }
        />
      )}
      <Unanswered answer={answer} />
    </>
  );
}

async function prefetch(store: Store): Promise<void> {
  const [index, name] = [store.index.value, store.entry.value?.name];
  const step = neighbour(visibleRows(store.steps.value, store.toggled.value, index), index, 1);
  if (step === undefined || store.base.value) return;
  const changes = await store.answers.fetch("GetStep", { ...store.here.value, step });
  const entry = changes.functions.find((each) => each.name === name && each.kind === "tir");
  if (entry) await store.answers.fetch("GetPicture", { view: entry.view });
}
