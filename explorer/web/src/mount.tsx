import { type ComponentChild, render } from "preact";
import { Store } from "./core/store";
import { warmUp } from "./features/graph/layout";
import type { Host } from "./hosts/host";
import { followTheme } from "./hosts/theme";
import { Viewer } from "./shell/Viewer";
import { STYLES } from "./styles";

/** A shadow root keeps styles from leaking in either direction. */
export function attach(outside: HTMLElement, content: ComponentChild): () => void {
  warmUp();
  const boundary = outside.appendChild(document.createElement("div"));
  boundary.style.height = "100%";
  // JupyterLab leaves keys alone inside an element with this attribute. Saving is still the notebook's.
  const guard = ({ ctrlKey, metaKey, key }: KeyboardEvent) =>
    boundary.toggleAttribute(
      "data-lm-suppress-shortcuts",
      !((ctrlKey || metaKey) && key.toLowerCase() === "s"),
    );
  addEventListener("keydown", guard, true);
  const root = boundary.attachShadow({ mode: "open" });
  root.appendChild(document.createElement("style")).textContent = STYLES;
  const themed = root.appendChild(document.createElement("div"));
  themed.className = "themed";
  const stop = followTheme(outside, themed);
  render(content, themed);
  return () => {
    stop();
    removeEventListener("keydown", guard, true);
    render(null, themed);
    boundary.remove();
  };
}

export function mount(outside: HTMLElement, host: Host): () => void {
  const store = new Store(host);
  const stops = [store.start(), attach(outside, <Viewer store={store} />)];
  return () => stops.map((stop) => stop());
}
