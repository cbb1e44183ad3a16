/** Looks up, in what Python has said, where a selection is at a step and which function to show. */
import type { FunctionSummary, StepChanges, StepSummary, ValueHistory } from "../protocol";

/** Where a selection was made. It is followed from there, so stepping away and back restores it. */
export interface Anchor {
  step: number;
  module: number;
  function: string;
  variable: number;
}

export interface Found {
  function: string | null;
  variable: number | null;
}

/** Until its history has come, a variable is taken to be itself. */
export function locate(anchor: Anchor, step: number, history: ValueHistory | undefined): Found {
  if (step === anchor.step || !history?.places.length) return anchor;
  return history.places.findLast((place) => place.step <= step) ?? { function: null, variable: null };
}

/** In a branch that lacks the anchor's module, a value is followed from where the branches last agreed. */
export function carryOver(history: ValueHistory | undefined, steps: StepSummary[]): Anchor | null {
  for (const { module, function: name, variable } of history?.places.toReversed() ?? []) {
    const step = steps.findIndex((each) => each.after === module && !each.pipeline);
    if (step >= 0 && module !== null && name !== null && variable !== null)
      return { step, module, function: name, variable };
  }
  return null;
}

/** The one that was chosen, or else the selection's, or else the step's usual one. */
export function functionToShow(
  changes: StepChanges,
  chosen: string | null,
  selected: string | null,
): FunctionSummary | undefined {
  const named = (name: string | null) => changes.functions.find((each) => each.name === name);
  const present = changes.functions.filter((each) => each.status !== "removed");
  const split = chosen === null ? undefined : present.find((each) => each.split_from === chosen);
  return (
    present.find((each) => each.name === chosen) ??
    split ??
    named(chosen) ??
    named(selected) ??
    named(changes.usual)
  );
}
