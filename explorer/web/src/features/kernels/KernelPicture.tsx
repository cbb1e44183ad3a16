import { useComputed } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { next, PENDING } from "../../core/answers";
import { useKept } from "../../core/kept";
import { useLeftPicture } from "../../core/leaving";
import { type Store, useStore } from "../../core/store";
import { neighbour, visibleRows } from "../../core/tree";
import { matchesOf } from "../../shell/SearchBox";
import { markDrawn } from "../../ui/format";
import { Sides, Tools } from "../../ui/Sides";
import { SvgButton } from "../../ui/svg";
import { Unanswered } from "../../ui/Unanswered";
import { TextView } from "../text/TextView";
import { Picture } from "./Picture";
import { pictureSvg } from "./pictureSvg";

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
  const name = `${store.entry.value?.name} after ${store.step.value?.name}`;
  const draw = answer.value ? () => pictureSvg(answer.value, name) : null;
  useLeftPicture(name, draw, [answer]);
  if (picture && !picture.rows.length) return <TextView />;
  return (
    <Sides before={<EarlierPicture />}>
      <Tools>
        <SvgButton name={name} draw={draw} />
      </Tools>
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
    </Sides>
  );
}

/** The kernel before the step, without the marks of the step that left it so. */
function EarlierPicture() {
  const store = useStore();
  const answer = next(store.earlierEntry.value, (entry) =>
    entry?.kind === "tir" ? store.answers.read("GetPicture", { view: entry.view }) : PENDING,
  );
  const picture = useKept(answer);
  const plain = picture && {
    buffers: picture.buffers.map((buffer) => ({ ...buffer, change: null })),
    rows: picture.rows.map((row) => ({
      ...row,
      change: null,
      loops: row.loops.map((loop) => ({ ...loop, changed: false })),
    })),
  };
  return (
    <>
      {plain && (
        <Picture
          picture={plain}
          label="The kernel before this step"
          chosen={store.statements.label.value}
          onChoose={(row) => store.statements.choose(store.entry.value?.name ?? "", row.label)}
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
