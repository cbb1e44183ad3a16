/** The viewer's shortcuts, which work wherever its focus is, except where the user is typing. */

import type { Store } from "../core/store";
import { neighbour, visibleRows } from "../core/tree";
import type { Mode } from "../protocol";

const MODES: Record<string, Mode> = {
  v: "overview",
  g: "graph",
  t: "text",
  y: "types",
  k: "kernels",
  r: "run",
};
const DIRECTIONS: Record<string, 1 | -1> = { ArrowRight: 1, ArrowLeft: -1 };
const GRAPH_KEYS = ["+", "-", "0", "o"];
const TYPING = "input:not([type=checkbox], [type=file], [type=button]), [contenteditable], dialog";

export function onKey(store: Store, root: HTMLElement, event: KeyboardEvent): void {
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  event.stopPropagation();
  const [target, key, index] = [event.target as HTMLElement, event.key, store.index.value];
  if (target.closest(TYPING)) return;
  const graph = root.querySelector<SVGElement>(".after .canvas > svg, .view > .canvas > svg");
  const picture = root.querySelector<HTMLElement>(".after .picture, .view > .picture");
  const [direction, mode, caller] = [DIRECTIONS[key], MODES[key], store.callers.value.at(-1)];
  const arrowIsFree = (key === "ArrowDown" || key === "ArrowUp") && !target.closest("select, .code");
  if (direction) {
    const rows = visibleRows(store.steps.value, store.toggled.value, index);
    store.go(event.shiftKey ? index + direction : (neighbour(rows, index, direction) ?? index));
  } else if (graph && event.target !== graph && (arrowIsFree || GRAPH_KEYS.includes(key))) {
    graph.focus({ preventScroll: true });
    graph.dispatchEvent(new KeyboardEvent("keydown", { key }));
  } else if (picture && target !== picture && arrowIsFree) {
    picture.focus({ preventScroll: true });
    picture.dispatchEvent(new KeyboardEvent("keydown", { key }));
  } else if (key === "Backspace" && caller) store.open(caller, store.callers.value.slice(0, -1));
  else if (key === "?") store.dialog.value = "keys";
  else if (key === "p") store.dialog.value = "tree";
  else if (key === "b") store.navigate({ beside: !store.place.value.beside });
  else if (key === "i") store.isSideOpen.value = !store.isSideOpen.value;
  else if (key === "Escape") store.select(null);
  else if (key === "/") root.querySelector<HTMLElement>(".search input")?.focus();
  else if (mode) {
    store.navigate({ mode });
    root.focus({ preventScroll: true });
  } else return;
  event.preventDefault();
}

/** What has the focus is often removed or disabled by its own click. The viewer then takes the focus. */
export function holdFocus(root: HTMLElement): () => void {
  let last: Element | null = null;
  const note = (event: Event) =>
    (last = event.composedPath().includes(root) ? (event.composedPath()[0] as Element) : null);
  const observer = new MutationObserver(() => {
    const gone =
      last && (!last.isConnected || last.matches(":disabled") || last.closest("details:not([open]) > div"));
    if (gone) (root.querySelector("dialog") ?? root).focus({ preventScroll: true });
  });
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ["disabled", "open"] });
  root.addEventListener("focusin", note);
  for (const type of ["focusin", "pointerdown"]) document.addEventListener(type, note, true);
  return () => {
    observer.disconnect();
    for (const type of ["focusin", "pointerdown"]) document.removeEventListener(type, note, true);
  };
}
