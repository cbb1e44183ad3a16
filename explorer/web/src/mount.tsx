import { type ComponentChild, render } from "preact";
import { warmUp } from "./graph/layout";
import type { Host } from "./hosts/host";
import { followTheme } from "./hosts/theme";
import { Store } from "./state/store";
import app from "./styles/app.css";
import forms from "./styles/forms.css";
import graph from "./styles/graph.css";
import panels from "./styles/panels.css";
import picture from "./styles/picture.css";
import shell from "./styles/shell.css";
import theme from "./styles/theme.css";
import views from "./styles/views.css";
import workbench from "./styles/workbench.css";
import { Viewer } from "./Viewer";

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
  root.appendChild(document.createElement("style")).textContent =
    theme + shell + forms + panels + graph + views + picture + workbench + app;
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
