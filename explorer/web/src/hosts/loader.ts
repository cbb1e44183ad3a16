/** The Jupyter host. It asks the kernel for the viewer, once a page, so that notebooks stay small. */
import { connect, type Transport } from "./host";

type Viewer = typeof import("../index");

interface Model {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(message: string): void;
  on(event: string, listener: (message: string) => void): void;
  off(event: string, listener: (message: string) => void): void;
}

const GONE = "The kernel that made this viewer has gone. Run this cell again.";
const page = globalThis as unknown as Record<string, Viewer | undefined>;
const CACHE = `relax-explorer-${BUILD}`;

const OUTPUTS = Symbol.for("relax-explorer-outputs");

/** Tells the kernel how many outputs of this page show the viewer, so that it can free one that none does. */
function countOutput(model: Model, change: number) {
  const shared = globalThis as { [OUTPUTS]?: Map<unknown, number> };
  shared[OUTPUTS] ??= new Map();
  const count = (shared[OUTPUTS].get(model.get("_summary_id")) ?? 0) + change;
  shared[OUTPUTS].set(model.get("_summary_id"), count);
  try {
    model.set("_outputs_shown", count);
    model.save_changes();
  } catch {
    // The kernel has gone, and the viewer with it.
  }
}

async function loadViewer(transport: Transport): Promise<Viewer> {
  if (!page[CACHE]) {
    const source = (await transport.ask({ kind: "GetBundle" })) as string;
    const viewer = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
    page[CACHE] ??= viewer;
  }
  return page[CACHE] as Viewer;
}

function render({ model, el }: { model: Model; el: HTMLElement }) {
  const connection = connect((text) => model.send(text), GONE, true);
  const stops: (() => void)[] = [];
  countOutput(model, 1);
  const on = (event: string, listener: (message: string) => void) => {
    model.on(event, listener);
    stops.push(() => model.off(event, listener));
  };
  on("msg:custom", connection.receive);
  for (const event of ["comm:close", "comm_live_update"]) on(event, connection.lose);
  // ipywidgets owns the style of `el`, and clears its height whenever it applies a Layout.
  const frame = el.appendChild(document.createElement("div"));
  const summary = `#${model.get("_summary_id")}`;
  const style = el.appendChild(document.createElement("style"));
  const resize = () => {
    frame.style.height = `${model.get("height")}px`;
  };
  style.textContent = `${summary} > p{display:none}`;
  frame.textContent = "The viewer appears when the kernel is free to answer.";
  const mounted = loadViewer(connection).then(
    (viewer) => {
      frame.textContent = "";
      style.textContent = `${summary},.jp-OutputArea-child:has(${summary}){display:none!important}`;
      resize();
      on("change:height", resize);
      const host = viewer.traitHost(connection, {
        get: (name) => model.get(name),
        set(values) {
          for (const [name, value] of Object.entries(values)) model.set(name, value);
          model.save_changes();
        },
        watch: (name, listener) => on(`change:${name}`, listener),
      });
      // If the kernel has gone, the viewer says so already.
      host.keepPicture = (svg, caption) => {
        const request = { kind: "KeepPicture", svg, caption };
        connection.ask(request).catch(() => {});
      };
      stops.push(viewer.mount(frame, host));
    },
    (refusal) => {
      frame.textContent = refusal.message;
    },
  );
  return () => {
    countOutput(model, -1);
    mounted.then(() => stops.map((stop) => stop()));
  };
}

export default { render };
