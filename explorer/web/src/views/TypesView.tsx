import { useEffect, useMemo } from "preact/hooks";
import { markDrawn } from "../format";
import { Canvas } from "../graph/Canvas";
import { GraphLayout } from "../graph/GraphLayout";
import { given, next, PENDING } from "../state/answers";
import { useStore } from "../state/store";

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
  const nothing = selection.anchor.value === null && selection.wanted.value === null;

  // With nothing selected, it starts on the step's most telling change, or else on the result.
  useEffect(() => {
    if (!entry) return;
    store.drawn.value = store.index.value;
    if (nothing && entry.telling !== null) store.select(entry.telling);
  }, [entry]);
  useEffect(() => void (detail.value === null && markDrawn()), [detail.value, store.index.value]);

  if (detail.value !== null || selection.wanted.value)
    return <Canvas answer={layout} name={`${term} of ${detail.value?.name}`} />;
  return (
    <p class="empty">
      {nothing
        ? `Select a binding of a Relax function to see its ${term} as a graph.`
        : `The selection is not in ${entry?.name ?? "the module"} at this step, so it has no ${term} here.`}
    </p>
  );
}
