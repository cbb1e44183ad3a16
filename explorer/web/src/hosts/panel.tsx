/** The Panel host: one viewer in somebody's layout, or the whole app. */
import { App } from "../features/gallery/App";
import { attach, mount } from "../mount";
import { connect } from "./host";
import { unlock } from "./token";
import { traitHost } from "./traits";

interface Model extends Record<string, unknown> {
  send_msg(message: string): void;
  on(event: string, listener: (message: string) => void): void;
}

interface BokehView {
  model: { document: { on_event(name: string, listener: () => void): void } };
}

export function renderInPanel({ model, view }: { model: Model; view: BokehView }): HTMLElement {
  const element = document.createElement("div");
  element.style.height = model.whole_app ? "100dvh" : "100%";
  const next = model.whole_app ? "This page reconnects when it is back." : "Reload the page when it is back.";
  const connection = connect((text) => model.send_msg(text), `The server does not answer. ${next}`);
  model.on("msg:custom", connection.receive);
  view.model.document.on_event("connection_lost", connection.lose);
  const host = traitHost(connection, {
    get: (name) => model[name],
    set: (values) => Object.assign(model, values),
    watch: (name, listener) => model.on(name, listener),
  });
  const mounted = model.whole_app
    ? Promise.resolve(attach(element, <App connection={connection} />))
    : unlock(connection, false).then(
        () => mount(element, host),
        (refusal) => void element.append(refusal.message),
      );
  model.on("remove", () => mounted.then((stop) => stop?.()));
  return element;
}
