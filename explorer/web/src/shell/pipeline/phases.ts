/** The shape of the pipeline's strip. */
import type { TreeRow } from "../../core/tree";

export interface Phase {
  name: string;
  stops: TreeRow[];
}

/** The passes that have a bar, in stretches of one phase. A pipeline that is open is only its passes. */
export function phasesOf(rows: TreeRow[]): Phase[] {
  const phases: Phase[] = [];
  for (const row of rows.filter((each) => !each.open)) {
    if (phases.at(-1)?.name !== row.step.phase) phases.push({ name: row.step.phase, stops: [] });
    phases.at(-1)?.stops.push(row);
  }
  return phases;
}

/** From 0 to 1, on a scale of powers, so that a change of one value shows beside one of thousands. */
export function barHeight(size: number, largest: number): number {
  return size ? 0.25 + (0.75 * Math.log(size)) / Math.log(Math.max(largest, 2)) : 0;
}

/** The last step inside the one at `index`. */
export function lastInside(steps: { depth: number }[], index: number): number {
  const after = steps.findIndex((step, at) => at > index && step.depth <= (steps[index]?.depth ?? 0));
  return (after < 0 ? steps.length : after) - 1;
}
