import { useEffect, useMemo } from "preact/hooks";
import { given, next, PENDING } from "../../core/answers";
import { locate } from "../../core/following";
import { useStore } from "../../core/store";
import { Canvas } from "./Canvas";
import { GraphLayout } from "./GraphLayout";
import { link } from "./linking";
import { unmarked } from "./overlay";
import { Viewport } from "./Viewport";

/** The function before the step. It pans and zooms with the graph that it stands `beside`. */
export function EarlierGraph({ beside }: { beside: Viewport }) {
  const store = useStore();
  const { answers, selection } = store;
  const [earlier, entry] = [store.earlier.value, store.earlierEntry.value];
  const viewport = useMemo(() => new Viewport(false), []);
  useEffect(() => link(beside, viewport), [beside]);
  const [view, name] = [entry.value?.view ?? -1, entry.value?.name ?? ""];
  const graph = next(entry, (found) => (found ? answers.read("GetGraph", { view, raw: false }) : PENDING));
  const raw = store.isRaw.value && !!graph.value?.folded;
  const wanted = raw ? answers.read("GetGraph", { view, raw }) : graph;
  const layout = useMemo(
    () =>
      next(wanted, (plan) => {
        const load = async (piece: number) => unmarked(await answers.fetch("GetPiece", { view, raw, piece }));
        const homeOf = async (id: number) =>
          (await answers.fetch("GetHomes", { view, raw })).findIndex((each) => each.includes(id));
        const pieces = plan.pieces.map((piece) => ({ ...piece, changed: 0 }));
        return given(new GraphLayout(name, { ...plan, pieces }, load, homeOf));
      }),
    [wanted, answers.retries.value],
  );
  // A value's history runs through one branch, so it cannot be followed into another.
  const step = earlier && earlier.branch === store.branch.value ? earlier.step : null;
  const anchor = selection.anchor.value;
  const found = anchor && step !== null ? locate(anchor, step, selection.history.value?.value) : null;

  function select(variable: number | null) {
    const module = store.steps.value[step ?? -1]?.after;
    if (variable === null) store.select(null);
    else if (step !== null && module !== undefined) selection.set({ step, module, function: name, variable });
  }

  return (
    <Canvas
      viewport={viewport}
      answer={layout}
      name={`${name} before ${store.step.value?.name}`}
      variable={found?.function === name ? found.variable : null}
      onSelect={select}
    />
  );
}
