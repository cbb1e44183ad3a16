import type { StepSummary } from "../protocol";

export interface TreeRow {
  index: number;
  step: StepSummary;
  hasChildren: boolean;
  open: boolean;
}

/** Pipelines start open and other passes closed. `toggled` flips that, and `current` is always in view. */
export function visibleRows(steps: StepSummary[], toggled: ReadonlySet<number>, current: number): TreeRow[] {
  const around = new Set<number>();
  for (let at = current, depth = steps[current]?.depth ?? 0; at > 0 && depth > 0; at--) {
    const outer = steps[at - 1] as StepSummary;
    if (outer.depth < depth) {
      around.add(at - 1);
      depth = outer.depth;
    }
  }
  const rows: TreeRow[] = [];
  let closedAt = Number.POSITIVE_INFINITY;
  steps.forEach((step, index) => {
    if (step.depth > closedAt) return;
    const hasChildren = (steps[index + 1]?.depth ?? 0) > step.depth;
    const open = hasChildren && (around.has(index) || step.pipeline !== toggled.has(index));
    closedAt = hasChildren && !open ? step.depth : Number.POSITIVE_INFINITY;
    rows.push({ index, step, hasChildren, open });
  });
  return rows;
}

/** The next step that did something, passing over no-ops and the pipelines that only hold others. */
export function neighbour(rows: TreeRow[], current: number, direction: 1 | -1): number | undefined {
  const stops = rows.filter((row) => !row.open && (row.index === 0 || row.step.changed || row.step.error));
  return (
    direction > 0 ? stops.find((row) => row.index > current) : stops.findLast((row) => row.index < current)
  )?.index;
}
