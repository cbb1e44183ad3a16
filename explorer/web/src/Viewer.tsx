import type { ComponentChild } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Prose } from "./format";
import { GraphView } from "./graph/GraphView";
import { KernelsView } from "./kernels/KernelsView";
import { holdFocus, onKey } from "./keys";
import { Banners } from "./panels/Banners";
import { ChangeList } from "./panels/ChangeList";
import { FunctionBar } from "./panels/FunctionBar";
import { Inspector } from "./panels/Inspector";
import { LensChart, LensPanel } from "./panels/LensPanel";
import { PassTree } from "./panels/PassTree";
import { Toolbar } from "./panels/Toolbar";
import { type Store, StoreContext, useStore } from "./state/store";
import { Highlighted } from "./views/highlight";
import { RunView } from "./views/RunView";
import { TextView } from "./views/TextView";
import { TypesView } from "./views/TypesView";

const VIEWS = { graph: GraphView, text: TextView, types: TypesView, kernels: KernelsView, run: RunView };

export function Viewer({ store, leading }: { store: Store; leading?: ComponentChild }) {
  const root = useRef<HTMLDivElement>(null);
  const overview = store.overview.value;
  useEffect(() => holdFocus(root.current as HTMLElement), []);
  useEffect(() => {
    // As a whole page the viewer takes the keys at once; in a notebook, only after a click.
    if (overview && (leading || !overview.connected) && window === top) root.current?.focus();
  }, [!overview]);

  return (
    <StoreContext.Provider value={store}>
      <div
        class="viewer"
        role="application"
        aria-label="Relax Explorer"
        tabIndex={-1}
        ref={root}
        onKeyDown={(event) => onKey(store, event.currentTarget, event)}
      >
        {overview ? (
          <>
            <Toolbar leading={leading} />
            <Banners />
            <Panes />
          </>
        ) : (
          <p class="empty">{store.lost.value ?? store.problem.value ?? "Opening…"}</p>
        )}
      </div>
    </StoreContext.Provider>
  );
}

function Panes() {
  const store = useStore();
  const mode = store.mode.value in VIEWS ? store.mode.value : "graph";
  const View = VIEWS[mode];
  const ofFunction = mode !== "kernels" && mode !== "run";
  const { error, log, name, caption } = store.step.value ?? {};
  return (
    <div class="panes">
      <PassTree />
      <main>
        {(error || log) && ofFunction && (
          <div class={error ? "failure" : "printed"} role={error ? "alert" : "log"}>
            <b>
              {name} {error ? "failed." : "printed:"}
            </b>{" "}
            {error && "Below is the IR that it received."}
            <pre>
              <Prose text={error ?? ""} />
              {error && log && "\n\n"}
              {log}
            </pre>
          </div>
        )}
        {ofFunction && <FunctionBar />}
        {ofFunction && caption && (
          <p class="caption">
            <code title={caption.code}>
              <Highlighted line={caption.code} quiet />
            </code>
            <span class="quiet">{caption.about}</span>
          </p>
        )}
        <div class="view">
          <View />
        </div>
        {ofFunction && <LensChart />}
      </main>
      {ofFunction && (store.selection.anchor.value || store.lens.value) && (
        <aside aria-label="Inspector">
          {store.selection.anchor.value && <Inspector />}
          {store.lens.value && <LensPanel />}
        </aside>
      )}
      {ofFunction && <ChangeList />}
    </div>
  );
}
