import { type SideTab, useStore } from "../../core/store";
import { ChangeList } from "./ChangeList";
import { Findings } from "./Findings";
import { Inspector } from "./Inspector";
import { LensPanel } from "./LensPanel";

const TABS = {
  changes: ["Changes", ChangeList],
  value: ["Value", Inspector],
  findings: ["Findings", Findings],
  lens: ["Lens", LensPanel],
} as const;

export function SidePanel() {
  const store = useStore();
  const chosen = store.sideTab.value;
  const Content = TABS[chosen][1];
  const findings = store.counts.of(store.index.value)?.findings;
  return (
    <aside aria-label="Side panel">
      <div class="side-head">
        <div class="tabs" role="tablist" aria-label="Side panel">
          {Object.entries(TABS).map(([name, [label]]) => (
            <button
              type="button"
              role="tab"
              aria-selected={name === chosen}
              onClick={() => store.showSide(name as SideTab)}
            >
              {label} {name === "findings" && !!findings && <b class="warning">{findings}</b>}
            </button>
          ))}
        </div>
        <button
          type="button"
          class="close"
          aria-label="Close the side panel"
          onClick={() => (store.isSideOpen.value = false)}
        >
          ×
        </button>
      </div>
      <Content />
    </aside>
  );
}
