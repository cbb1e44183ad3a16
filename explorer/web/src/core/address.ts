/** A location as the query of an address. */
import type { Location, Mode } from "../protocol";

const FIRST_BRANCH = "main";
const MODES: Mode[] = ["overview", "graph", "text", "types", "kernels", "run"];

export const START: Location = {
  branch: "",
  step: 0,
  mode: "graph",
  function: null,
  selection: null,
  origin: null,
  lens: null,
  kernel: null,
  base: null,
  tab: null,
  beside: false,
};

/** Where a model opens. */
export const OVERVIEW: Location = { ...START, mode: "overview" };
const OF_THE_GRAPH = ["step", "function", "selection", "lens", "base", "beside"];

export function toQuery({ branch, step, mode, origin, base, ...named }: Location): URLSearchParams {
  const parts = {
    branch: branch === FIRST_BRANCH ? null : branch || null,
    step,
    view: mode,
    function: named.function,
    selection: named.selection,
    from: origin?.step,
    in: origin?.function,
    lens: named.lens,
    kernel: named.kernel,
    tab: named.tab,
    base: base?.branch,
    since: base?.step,
    beside: named.beside ? 1 : null,
  };
  return new URLSearchParams(
    Object.entries(parts).flatMap(([key, value]) => (value == null ? [] : [[key, `${value}`]])),
  );
}

/** With neither a branch nor a step, it is the trace's current branch. */
export function fromQuery(query: URLSearchParams): Location {
  const number = (key: string) => Math.max(Number.parseInt(query.get(key) ?? "", 10) || 0, 0);
  const [fn, base] = [query.get("in"), query.get("base")];
  const unasked = OF_THE_GRAPH.some((key) => query.has(key)) ? "graph" : "overview";
  return {
    branch: query.get("branch") ?? (query.has("step") ? FIRST_BRANCH : ""),
    step: number("step"),
    mode: MODES.find((mode) => mode === query.get("view")) ?? unasked,
    function: query.get("function"),
    selection: query.get("selection"),
    origin: fn === null ? null : { function: fn, step: number("from") },
    lens: query.get("lens"),
    kernel: query.get("kernel"),
    tab: query.get("tab"),
    base: base === null ? null : { branch: base, step: number("since") },
    beside: query.get("beside") === "1",
  };
}

/** Going somewhere is an entry in the browser's history, and anything less amends the entry. */
export function record(address: string, state: unknown, moved: boolean): void {
  if (moved) history.pushState(state, "", address);
  else history.replaceState(state, "", address);
}
