import { useComputed } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { type Answer, given, next, PENDING } from "../../core/answers";
import { useKept } from "../../core/kept";
import { type Store, useStore } from "../../core/store";
import { neighbour, visibleRows } from "../../core/tree";
import type { GraphNode } from "../../protocol";
import { matchesOf } from "../../shell/SearchBox";
import { markDrawn } from "../../ui/format";
import { TERMS } from "../../ui/glossary";
import { Sides } from "../../ui/Sides";
import { KernelPicture } from "../kernels/KernelPicture";
import { TextView } from "../text/TextView";
import { Canvas } from "./Canvas";
import { EarlierGraph } from "./EarlierGraph";
import { GraphLayout } from "./GraphLayout";
import { layOut } from "./layout";
import { wantsMotion } from "./motion";
import { neighbourhood } from "./neighbourhood";
import { overlayOf } from "./overlay";
import { Viewport } from "./Viewport";

const PREFETCH_AFTER = 60;

export function GraphView() {
  const store = useStore();
  const entry = useKept(next(store.changes.value, () => given(store.entry.value)));
  return entry?.kind === "tir" ? <KernelPicture /> : <DataflowView />;
}

function DataflowView() {
  const store = useStore();
  const { answers } = store;
  const [changes, entry, raw] = [store.changes.value, store.entry.value, store.isRaw.value];
  const [reading, variable] = [store.reading.value, store.selection.variable.value];
  const graph = entry ? answers.read("GetGraph", { view: entry.view, raw }) : next(changes, () => PENDING);
  const viewport = useMemo(() => new Viewport(), []);
  const isDrawn = store.selection.detail.value.value !== null;
  const focus = store.focused.value && isDrawn ? variable : null;
  const matches = useComputed(() => {
    const fused = store.companions.value;
    const isCurrent = fused?.anchor === store.selection.anchor.value && fused?.step === store.index.value;
    const found = matchesOf(store).value?.map((match) => match.node ?? 0) ?? [];
    return new Set([...found, ...(isCurrent ? fused.variables : [])]);
  });

  const layout = useMemo(
    () =>
      next(graph, (plan): Answer<GraphLayout> => {
        if (!entry || reading.state === "pending") return PENDING;
        const [overlay, view] = [overlayOf(reading.value ?? null), entry.view];
        const load = async (piece: number) => overlay(await answers.fetch("GetPiece", { view, raw, piece }));
        if (focus !== null) {
          const gather = async () =>
            neighbourhood(await answers.fetch("GetIndex", { view, raw }), focus, load);
          return given(GraphLayout.of(`around ${focus}`, gather));
        }
        const homeOf = async (wanted: number) =>
          (await answers.fetch("GetHomes", { view, raw })).findIndex((each) => each.includes(wanted));
        const pairs = () => answers.fetch("GetPairs", { view }).catch(() => []);
        return given(new GraphLayout(entry.name, plan, load, homeOf, pairs));
      }),
    [graph, reading, focus, store.index.value, answers.retries.value],
  );

  useEffect(() => {
    if (changes.value && !entry) markDrawn();
    if (store.drawn.value !== store.index.value) return;
    // What fails here fails again, and is shown, when the user gets there.
    const timer = setTimeout(() => prefetch(store).catch(() => {}), PREFETCH_AFTER);
    return () => clearTimeout(timer);
  }, [store.drawn.value, changes]);

  function open(node: GraphNode) {
    if (node.callee && entry) store.open(node.callee, [...store.callers.value, entry.name]);
  }

  if (changes.value && !entry) return <p class="empty">The module has no functions at this step.</p>;
  if (graph.value && !graph.value.pieces[0]?.size) return <TextView />;
  return (
    <Sides before={<EarlierGraph beside={viewport} />}>
      <Canvas
        viewport={viewport}
        lens={store.lens.value}
        answer={layout}
        name={`${entry?.name} after ${store.step.value?.name}`}
        variable={variable}
        reveals={store.selection.reveals.value}
        matches={matches.value}
        onSelect={(chosen, reveal) => entry?.kind === "relax" && store.select(chosen, entry.name, reveal)}
        onOpen={open}
        onDrawn={() => (store.drawn.value = store.index.value)}
      >
        {(raw || !!graph.value?.folded) && (
          <button
            type="button"
            aria-pressed={raw}
            title={`${TERMS.bookkeeping} Show them as nodes.`}
            onClick={() => (store.raw.value = !raw)}
          >
            Bookkeeping
          </button>
        )}
        {variable !== null && isDrawn && (
          <button
            type="button"
            aria-pressed={focus !== null}
            title="Show only the selection's neighbours"
            onClick={() => (store.focused.value = focus === null)}
          >
            Focus
          </button>
        )}
      </Canvas>
    </Sides>
  );
}

/** Has the next step's first piece worked out and laid out while this one is being read. */
async function prefetch(store: Store): Promise<void> {
  const [index, name] = [store.index.value, store.entry.value?.name];
  const step = neighbour(visibleRows(store.steps.value, store.toggled.value, index), index, 1);
  if (step === undefined || !name || store.base.value) return;
  const changes = await store.answers.fetch("GetStep", { ...store.here.value, step });
  const { view, kind } = changes.functions.find((each) => each.name === name) ?? {};
  if (view === undefined || kind === "tir") return;
  for (const each of wantsMotion() ? [view, store.entry.value?.view ?? view] : [])
    await store.answers.fetch("GetPairs", { view: each });
  const graph = await store.answers.fetch("GetGraph", { view, raw: false });
  for (const piece of graph.sections.flatMap(({ instances }) => instances[0] ?? []).slice(0, 3))
    await layOut(
      await store.answers.fetch("GetPiece", { view, raw: false, piece }),
      () => store.index.value === index,
    );
}
