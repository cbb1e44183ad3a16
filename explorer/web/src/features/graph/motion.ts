/** Which node of one step becomes which of the next, so that stepping can show the change happen. */
import type { Placed } from "./layout";

/** A node, and the place of its corner on screen. */
export interface Spot {
  box: Placed;
  x: number;
  y: number;
  /** The fused group that it is drawn in. */
  group?: number;
}

export interface Motion {
  moves: [from: Spot, to: Spot][];
  /** The other nodes that end in a node that one has moved to. */
  merges: [from: Spot, to: Spot][];
  arrivals: Spot[];
}

/** `successors` gives the variable that took another's place. Nodes are never paired by name or by place. */
export function motionOf(olds: Spot[], news: Spot[], successors: ReadonlyMap<number, number>): Motion {
  const homes = new Map(
    news.flatMap((spot) => spot.box.node.members?.map((id) => [id, spot] as const) ?? []),
  );
  const homeOf = (ids: number[]) =>
    ids.map((id) => homes.get(id) ?? homes.get(successors.get(id) ?? id)).find(Boolean);
  const own = ({ box: { node } }: Spot) => [node.id, ...(node.members?.slice(0, 1) ?? [])];
  const groups = Map.groupBy(olds, (spot) => spot.group);
  const motion: Motion = { moves: [], merges: [], arrivals: [] };
  const taken = new Set<Spot>();
  // A group's result is its last node's, and that is the one to move.
  for (const old of olds.toReversed()) {
    const last = old.group === undefined ? undefined : groups.get(old.group)?.at(-1);
    const home =
      homeOf(own(old)) ?? (last && homeOf([...own(last), ...(last.box.node.members?.toReversed() ?? [])]));
    if (!home) continue;
    (taken.has(home) ? motion.merges : motion.moves).push([old, home]);
    taken.add(home);
  }
  return { ...motion, arrivals: news.filter((spot) => !taken.has(spot)) };
}

export const wantsMotion = () => !matchMedia("(prefers-reduced-motion: reduce)").matches;

const TIMING = { duration: 320, easing: "cubic-bezier(0.3, 0, 0.2, 1)" };

/** Plays it on the nodes under `scene`, which are already in their new places. `k` is the zoom. */
export function play(scene: Element, { moves, merges, arrivals }: Motion, k: number): Promise<unknown> {
  const drawn = new Map(
    [...scene.querySelectorAll<SVGElement>(".node")].map((each) => [each.dataset.node, each]),
  );
  const of = (spot: Spot) => drawn.get(`${spot.box.node.id}`);
  const offset = (from: Spot, to: Spot) => `${(from.x - to.x) / k}px ${(from.y - to.y) / k}px`;
  const moved = moves.filter(([from, to]) => Math.hypot(from.x - to.x, from.y - to.y) > 1);
  const late = [{ opacity: 0 }, { opacity: 0, offset: 0.6 }, {}];
  const ghosts = scene.querySelectorAll(".ghost");
  const animations = [
    ...moved.map(([from, to]) => of(to)?.animate({ translate: [offset(from, to), "0 0"] }, TIMING)),
    ...arrivals.map((spot) => of(spot)?.animate([{ opacity: 0 }, {}], TIMING)),
    ...merges.map(([from, to], at) =>
      ghosts[at]?.animate({ translate: ["0 0", offset(to, from)], opacity: [1, 0.8, 0] }, TIMING),
    ),
    ...[...(moved.length ? scene.querySelectorAll(".wiring") : [])].map((each) => each.animate(late, TIMING)),
  ];
  return Promise.allSettled(animations.map((each) => each?.finished));
}
