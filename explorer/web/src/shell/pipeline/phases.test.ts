import { expect, test } from "vitest";
import { visibleRows } from "../../core/tree";
import type { StepSummary } from "../../protocol";
import { barHeight, lastInside, phasesOf } from "./phases";

const steps = [
  { depth: 0, phase: "a" },
  { depth: 0, phase: "a", pipeline: true },
  { depth: 1, phase: "b", pipeline: false },
  { depth: 2, phase: "c" },
  { depth: 1, phase: "b" },
  { depth: 0, phase: "a" },
] as StepSummary[];

test("a phase is a stretch, and neither a pipeline nor the parts of a pass have a bar", () => {
  const phases = phasesOf(visibleRows(steps, new Set(), 0));
  expect(phases.map(({ name, stops }) => name + stops.map((row) => row.index))).toEqual(["a0", "b2,4", "a5"]);
  expect([0, 1, 2, 5].map((index) => lastInside(steps, index))).toEqual([0, 4, 3, 5]);
});

test("any change is taller than none, and the largest fills the strip", () => {
  expect([0, 1, 5000].map((size) => barHeight(size, 5000))).toEqual([0, 0.25, 1]);
});
