import type { ComponentChild } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { type Store, StoreContext, useStore } from "../core/store";
import { GraphView } from "../features/graph/GraphView";
import { KernelsView } from "../features/kernels/KernelsView";
import { OverviewView } from "../features/overview/OverviewView";
import { RunView } from "../features/run/RunView";
import { TextView } from "../features/text/TextView";
import { TypesView } from "../features/types/TypesView";
import { Prose } from "../ui/format";
import { Banners } from "./Banners";
import { FunctionBar } from "./FunctionBar";
import { Header } from "./Header";
import { holdFocus, onKey } from "./keys";
import { StepBar } from "./pipeline/StepBar";
import { Strip } from "./pipeline/Strip";
import { SidePanel } from "./side/SidePanel";

const VIEWS = {
  overview: OverviewView,
  graph: GraphView,
  text: TextView,
  types: TypesView,
  kernels: KernelsView,
  run: RunView,
};
/** In a narrower viewer, the side panel stays closed until something is selected. */
const ROOM_FOR_THE_SIDE = 1000;

export function Viewer({ store, leading }: { store: Store; leading?: ComponentChild }) {
  const root = useRef<HTMLDivElement>(null);
  const overview = store.overview.value;
  useEffect(() => holdFocus(root.current as HTMLElement), []);
  useLayoutEffect(() => {
    store.isSideOpen.value ||= (root.current?.clientWidth ?? 0) >= ROOM_FOR_THE_SIDE;
  }, [!overview]);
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
            <Header leading={leading} />
            <div class="pipeline">
              <Strip />
              <StepBar />
            </div>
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
  const View = VIEWS[store.mode.value] ?? GraphView;
  const ofFunction = store.showsFunction.value;
  return (
    <div class="panes">
      <div class="main">
        {ofFunction && <Output />}
        {ofFunction && <FunctionBar />}
        <div class="view">
          <View />
        </div>
      </div>
      {ofFunction && store.isSideOpen.value && <SidePanel />}
    </div>
  );
}

/** What the step's pass raised or printed. */
function Output() {
  const { error, trouble, log, name } = useStore().step.value ?? {};
  if (!error && !log) return null;
  return (
    <div class={error ? "failure" : "printed"} role={error ? "alert" : "log"}>
      <b>
        {name} {error ? "failed." : "printed:"}
      </b>{" "}
      {error && <Prose text={`${trouble ?? ""} Below is the IR that it received.`} />}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard */}
      <pre tabIndex={0}>{[error, log].filter(Boolean).join("\n\n")}</pre>
    </div>
  );
}
