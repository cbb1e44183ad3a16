import type { ComponentChild } from "preact";
import { useStore } from "../core/store";
import { checkBranch } from "../features/run/running";
import type { Mode } from "../protocol";
import { MoreMenu } from "./MoreMenu";
import { Search } from "./SearchBox";

const TABS: [Mode, string, string][] = [
  ["overview", "Overview", "The model at a glance, and what to do next"],
  ["graph", "Graph", "The function at this step, as a picture"],
  ["text", "Text", "The function's TVMScript, with what this step changed"],
  ["types", "Types", "What the compiler knows of the selected value, before and after this step"],
  ["kernels", "Kernels", "The kernels that the model is compiled to, and their code"],
  ["run", "Run", "Run the model, see what is slow, and make it faster"],
];

export function Header({ leading }: { leading?: ComponentChild }) {
  const store = useStore();
  const [overview, branch] = [store.overview.value, store.branch.value];
  const hasRun = overview?.can_run || overview?.has_plan || !!overview?.runs.length;

  function toggleFullScreen(event: MouseEvent) {
    if (document.fullscreenElement) document.exitFullscreen();
    else (event.currentTarget as HTMLElement).closest(".themed")?.requestFullscreen();
  }

  return (
    <div class="toolbar">
      {leading}
      <h1 title={branch?.title}>
        {branch?.title} {branch?.target && <small>for {branch.target}</small>}
      </h1>
      <div class="tabs" role="tablist" aria-label="Views">
        {TABS.filter(([mode]) => mode !== "run" || hasRun).map(([mode, label, hint]) => (
          <button
            type="button"
            role="tab"
            title={hint}
            aria-selected={store.mode.value === mode}
            onClick={() => store.navigate({ mode })}
          >
            {label}
          </button>
        ))}
      </div>
      <Search />
      {overview?.can_run && (
        <button
          type="button"
          title="Is the compiled model right? If not, find the pass or kernel at fault. It uses the Run tab's inputs."
          disabled={!!store.busy.value}
          onClick={() => checkBranch(store)}
        >
          Check
        </button>
      )}
      <MoreMenu />
      <button type="button" aria-label="Full screen" title="Full screen" onClick={toggleFullScreen}>
        <svg width="12" height="12" viewBox="0 0 12 12" aria-hidden="true">
          <path d="M1 4V1h3M8 1h3v3M11 8v3H8M4 11H1V8" fill="none" stroke="currentColor" stroke-width="1.5" />
        </svg>
      </button>
    </div>
  );
}
