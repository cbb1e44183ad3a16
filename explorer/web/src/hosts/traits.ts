/** A host that keeps the location in traits or parameters, as explorer/hosts/traits.py lays them out. */
import type { Location } from "../protocol";
import type { Connection, Host } from "./host";

const PUBLIC = ["branch", "step", "mode", "function", "selection", "lens"];
const REST = "rest_of_location";

export interface Traits {
  get(name: string): unknown;
  set(values: Record<string, unknown>): void;
  watch(name: string, listener: () => void): void;
}

export function traitHost(connection: Connection, traits: Traits): Host {
  const read = () => ({
    ...(traits.get(REST) as object),
    ...Object.fromEntries(PUBLIC.map((name) => [name, traits.get(name)])),
  });
  let known: Record<string, unknown> = {};
  let publishing = false;
  return {
    ask: connection.ask,
    cancel: connection.cancel,
    get opening() {
      known = read();
      return known;
    },
    publish(location) {
      known = location;
      const parts = Object.entries(location);
      publishing = true;
      traits.set({
        ...Object.fromEntries(parts.filter(([name]) => PUBLIC.includes(name))),
        [REST]: Object.fromEntries(parts.filter(([name]) => !PUBLIC.includes(name))),
      });
      publishing = false;
    },
    subscribe(events) {
      connection.listen(events);
      const changed = () => {
        if (publishing) return;
        const [before, now] = [known, read()];
        known = now;
        const patch = Object.entries(now).filter(
          ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]),
        );
        if (patch.length) events.moved(Object.fromEntries(patch) as Partial<Location>);
      };
      for (const name of [...PUBLIC, REST]) traits.watch(name, changed);
    },
  };
}
