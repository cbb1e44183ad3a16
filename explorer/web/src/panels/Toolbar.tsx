import type { ComponentChild } from "preact";
import type { Mode } from "../protocol";
import { useStore } from "../state/store";
import { neighbour, visibleRows } from "../state/tree";
import { MoreMenu } from "./MoreMenu";
import { PassPicker } from "./PassPicker";

const TABS: [Mode, string][] = [
  ["graph", "Graph"],
  ["text", "Text"],
  ["types", "Types"],
  ["kernels", "Kernels"],
];

export function Toolbar({ leading }: { leading?: ComponentChild }) {
  const store = useStore();
  const branch = store.branch.value;
  const [overview, index, steps] = [store.overview.value, store.index.value, store.steps.value];
  const rows = visibleRows(steps, store.toggled.value, index);
  const arrow = (direction: 1 | -1, label: string, sign: string) => {
    const target = neighbour(rows, index, direction);
    return (
      <button
        type="button"
        aria-label={label}
        title={label}
        disabled={target === undefined}
        onClick={() => store.go(target ?? index)}
      >
        {sign}
      </button>
    );
  };

  const edit = (kind: "Undo" | "Redo", enabled: boolean) => (
    <button
      type="button"
      disabled={!enabled || !!store.busy.value}
      onClick={() => store.command(kind, { branch: store.here.value.branch })}
    >
      {kind}
    </button>
  );

  function toggleFullScreen(event: MouseEvent) {
    if (document.fullscreenElement) document.exitFullscreen();
    else (event.currentTarget as HTMLElement).closest(".themed")?.requestFullscreen();
  }

  return (
    <header class="toolbar">
      {leading}
      <div class="joined">
        {arrow(-1, "Previous change", "◀")}
        {arrow(1, "Next change", "▶")}
      </div>
      <div class="current" aria-live="polite">
        {store.mode.value === "kernels" ? (
          <b title="This view shows the kernels as the branch ends with them">Final kernels</b>
        ) : (
          <>
            <b title={store.step.value?.name}>
              {store.step.value?.pipeline ? store.step.value.label : store.step.value?.name}
            </b>
            <span>
              {index}/{steps.length - 1}
            </span>
          </>
        )}
      </div>
      {branch?.can_edit && (
        <button
          type="button"
          title="Apply a pass to this step's result"
          onClick={() => (store.dialog.value = "passes")}
        >
          + pass
        </button>
      )}
      {(branch?.can_undo || branch?.can_redo) && (
        <div class="joined">
          {edit("Undo", branch.can_undo)}
          {edit("Redo", branch.can_redo)}
        </div>
      )}
      <div class="joined" role="tablist">
        {[
          ...TABS,
          ...(overview?.can_run || overview?.has_plan ? [["run", "Run"] as [Mode, string]] : []),
        ].map(([mode, label]) => (
          <button
            type="button"
            role="tab"
            aria-selected={store.mode.value === mode}
            onClick={() => store.navigate({ mode })}
          >
            {label}
          </button>
        ))}
      </div>
      <MoreMenu />
      <button type="button" aria-label="Full screen" title="Full screen" onClick={toggleFullScreen}>
        <svg width="12" height="12" viewBox="0 0 12 12" aria-hidden="true">
          <path d="M1 4V1h3M8 1h3v3M11 8v3H8M4 11H1V8" fill="none" stroke="currentColor" stroke-width="1.5" />
        </svg>
      </button>
      {store.dialog.value === "passes" && <PassPicker onClose={() => (store.dialog.value = null)} />}
    </header>
  );
}
