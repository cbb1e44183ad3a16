/** The Jupyter host. It asks the kernel for the viewer, once a page, so that notebooks stay small. */
import { connect, type Host, SHARED, type Shared } from "./host";

type Viewer = typeof import("../index");

interface Model {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(message: unknown): void;
  on(event: string, listener: (message: string) => void): void;
  off(event: string, listener: (message: string) => void): void;
}

const page = globalThis as unknown as Record<string, Viewer | undefined>;
const CACHE = `relax-explorer-${BUILD}`;

async function loadViewer(host: Host): Promise<Viewer> {
  if (!page[CACHE]) {
    const source = (await host.ask(["bundle"])) as string;
    const viewer = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
    page[CACHE] ??= viewer;
  }
  return page[CACHE] as Viewer;
}

function render({ model, el }: { model: Model; el: HTMLElement }) {
  let notify: (patch: Partial<Shared> | null) => void = () => {};
  let publishing = false;
  const { ask, receive } = connect(
    (message) => model.send(message),
    () => notify(null),
  );
  const read = () => Object.fromEntries(SHARED.map((name) => [name, model.get(name)])) as unknown as Shared;
  const host: Host = {
    ask,
    get opening() {
      return { ...read(), base: model.get("_base") as [string, number] | null };
    },
    publish(state) {
      publishing = true;
      for (const name of SHARED) model.set(name, state[name]);
      model.save_changes();
      publishing = false;
    },
    subscribe(listener) {
      notify = listener;
    },
  };
  // ipywidgets owns the style of `el`, and clears its height whenever it applies a Layout.
  const frame = el.appendChild(document.createElement("div"));
  const resize = () => {
    frame.style.height = `${model.get("height")}px`;
  };
  const listeners: [string, (message: string) => void][] = [
    ["msg:custom", receive],
    ...SHARED.map((name): [string, () => void] => [`change:${name}`, () => publishing || notify(read())]),
  ];
  for (const [event, listener] of listeners) model.on(event, listener);
  frame.textContent = `${model.get("_summary")}. The viewer appears when the kernel is free to answer.`;
  el.style.display = "block";
  const mounted = loadViewer(host).then((viewer) => {
    frame.textContent = "";
    resize();
    model.on("change:height", resize);
    return viewer.mount(frame, host);
  });
  return () => {
    for (const [event, listener] of listeners) model.off(event, listener);
    mounted.then((unmount) => unmount());
  };
}

export default { render };
