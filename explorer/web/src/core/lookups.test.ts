import { expect, test } from "vitest";
import type { FunctionSummary, StepSummary, ValueHistory } from "../protocol";
import { carryOver, functionToShow, locate } from "./following";
import { neighbour, visibleRows } from "./tree";

const history = {
  places: [
    { step: 0, function: "main", variable: 5, module: 100 },
    { step: 3, function: "main", variable: 9, module: 101 },
    { step: 8, function: "exp", variable: null, module: null },
  ],
} as ValueHistory;
const anchor = { step: 1, module: 100, function: "main", variable: 5 };

test("a selection is where the last place at or before the step says", () => {
  const found = [0, 2, 3, 7, 20].map((step) => locate(anchor, step, history));
  expect(found.map((each) => each.variable ?? each.function)).toEqual([5, 5, 9, 9, "exp"]);
});

test("in another branch it is followed from the last module that the branch has", () => {
  const steps = (...modules: number[]) => modules.map((after) => ({ after }) as StepSummary);
  expect(carryOver(history, steps(100, 101, 7))).toEqual({
    step: 1,
    module: 101,
    function: "main",
    variable: 9,
  });
  expect(carryOver(history, steps(100, 7))?.variable).toBe(5);
  expect(carryOver(history, steps(7))).toBeNull();
});

test("the chosen function gives way to the kernel split from it, and then to the selection's", () => {
  const functions = [
    { name: "add", status: "removed" },
    { name: "add_kernel", split_from: "add" },
    { name: "exp" },
    { name: "sin" },
  ] as FunctionSummary[];
  const shown = (chosen: string | null, selected: string | null) =>
    functionToShow({ functions, usual: "sin", groups: [] }, chosen, selected)?.name;
  expect([shown("add", "exp"), shown("gone", "exp"), shown(null, null)]).toEqual([
    "add_kernel",
    "exp",
    "sin",
  ]);
});

test("the arrows pass over idle passes, open pipelines and the parts of a pass", () => {
  const steps = [
    { depth: 0 },
    { depth: 0, pipeline: true, changed: true },
    { depth: 1, pipeline: false },
    { depth: 1, pipeline: false, changed: true },
    { depth: 2, pipeline: false, changed: true },
    { depth: 1, pipeline: false, error: "It failed." },
  ] as StepSummary[];
  const rows = visibleRows(steps, new Set(), 0);
  expect([neighbour(rows, 0, 1), neighbour(rows, 3, 1), neighbour(rows, 5, 1)]).toEqual([3, 5, undefined]);
  expect(visibleRows(steps, new Set(), 4).map((row) => row.index)).toContain(4);
});
