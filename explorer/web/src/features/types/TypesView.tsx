import { useEffect, useMemo } from "preact/hooks";
import { given, next, PENDING } from "../../core/answers";
import { useStore } from "../../core/store";
import { markDrawn } from "../../ui/format";
import { Canvas } from "../graph/Canvas";
import { GraphLayout } from "../graph/GraphLayout";
import { Viewport } from "../graph/Viewport";

export function TypesView() {
  const store = useStore();
  const { selection } = store;
  const [detail, entry, term] = [selection.detail.value, store.entry.value, store.branch.value?.term];
  const types = next(detail, (found) =>
    found ? store.answers.read("GetTypes", { types: found.types }) : PENDING,
  );
  const layout = useMemo(
    () => next(types, (piece) => given(GraphLayout.of(`types ${detail.value?.types}`, async () => piece))),
    [types, store.index.value, store.answers.retries.value],
  );
  const viewport = useMemo(() => new Viewport(), []);
  const nothing = selection.anchor.value === null && selection.wanted.value === null;

  // With nothing selected, it starts on the step's most telling change, or else on the result.
  useEffect(() => {
    if (!entry) return;
    store.drawn.value = store.index.value;
    if (nothing && entry.telling !== null) store.select(entry.telling);
  }, [entry]);
  useEffect(() => void (detail.value === null && markDrawn()), [detail.value, store.index.value]);

  const name = `${term} of ${detail.value?.known_as ?? detail.value?.name}`;
  if (detail.value !== null || selection.wanted.value)
    return (
      <Canvas viewport={viewport} answer={layout} name={name}>
        {detail.value && <b>{name}</b>}
      </Canvas>
    );
  return (
    <p class="empty">
      {nothing
        ? `Select a value of a Relax function to see its ${term}, which is what the compiler knows of it, as a graph.`
        : `The selection is not in ${entry?.name ?? "the module"} at this step, so it has no ${term} here.`}
    </p>
  );
}
