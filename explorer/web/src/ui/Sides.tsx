import type { ComponentChildren } from "preact";
import { createPortal } from "preact";
import { useRef } from "preact/hooks";
import { useStore } from "../core/store";
import { Unanswered } from "./Unanswered";

/** Puts a view's own buttons in the function's bar. */
export function Tools({ children }: { children: ComponentChildren }) {
  const place = useStore().tools.value;
  return place && createPortal(children, place);
}

/** The titles over a step's two sides. */
export function useSideTitles(): [before: string, after: string] {
  const store = useStore();
  const [base, label] = [store.base.value, store.step.value?.label];
  return base
    ? [
        `After ${base.branch.steps[base.step]?.label}, in ${base.branch.name}`,
        `After ${label}, in ${store.branch.value?.name}`,
      ]
    : [`Before ${label}`, `After ${label}`];
}

/** A picture of the function after the step, and beside it, if that is asked for, one of it `before`. */
export function Sides({ before, children }: { before: ComponentChildren; children: ComponentChildren }) {
  const store = useStore();
  const [isBeside, earlier, titles] = [store.place.value.beside, store.earlierEntry.value, useSideTitles()];
  const touched = useRef<Element | null>(null);
  const note = (event: Event) => (touched.current = (event.target as Element).closest(".picture"));

  /** Graphs link their own cameras. Kernels' pictures scroll, and the one that was touched leads. */
  function follow({ target, currentTarget }: Event) {
    const leader = touched.current;
    if (!leader || target !== leader) return;
    const share = leader.scrollTop / (leader.scrollHeight - leader.clientHeight || 1);
    for (const other of (currentTarget as Element).querySelectorAll(".picture"))
      if (other !== leader) other.scrollTop = share * (other.scrollHeight - other.clientHeight);
  }

  return (
    <div class="sides" onPointerOverCapture={note} onKeyDownCapture={note} onScrollCapture={follow}>
      {isBeside && (
        <div class="before">
          <h2>{titles[0]}</h2>
          <div class="view">
            {earlier.value === null ? (
              <p class="empty">
                {store.earlier.value
                  ? `${store.entry.value?.name} was not there before this step.`
                  : "No step comes before this one."}
              </p>
            ) : (
              before
            )}
            {earlier.state === "failed" && <Unanswered answer={earlier} />}
          </div>
        </div>
      )}
      <div class="after">
        {isBeside && <h2>{store.index.value || store.base.value ? titles[1] : "The input"}</h2>}
        <div class="view">{children}</div>
      </div>
    </div>
  );
}
