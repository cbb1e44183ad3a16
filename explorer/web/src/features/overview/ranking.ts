import type { Counts } from "../../protocol";

/** The steps that changed most, in the order in which they ran. A pass that lost information always counts. */
export function mostChanging(counted: [step: number, counts: Counts][], most: number): [number, Counts][] {
  const ofGraph = ({ changes }: Counts) => Number(Object.keys(changes).length > 0);
  return counted
    .filter(([step, { size, alarming }]) => step > 0 && (size > 0 || alarming))
    .toSorted(
      ([, a], [, b]) => Number(b.alarming) - Number(a.alarming) || ofGraph(b) - ofGraph(a) || b.size - a.size,
    )
    .slice(0, most)
    .toSorted(([a], [b]) => a - b);
}
