import { expect, test } from "vitest";
import type { Counts } from "../../protocol";
import { mostChanging } from "./ranking";

test("the largest changes keep their order, a loss is never left out, and an idle pass always is", () => {
  const counted = [90, 0, 5, 40, 1, 30].map((size, step) => [
    step,
    { size, alarming: step === 4, changes: {} },
  ]);
  const steps = (most: number) => mostChanging(counted as [number, Counts][], most).map(([step]) => step);
  expect([steps(3), steps(9)]).toEqual([
    [3, 4, 5],
    [2, 3, 4, 5],
  ]);
});
