import { expect, test } from "vitest";
import type { FunctionSummary, StepSummary, TextDiff, ValueHistory } from "../src/protocol";
import { carryOver, functionToShow, locate } from "../src/state/following";
import { find } from "../src/state/search";
import { neighbour, visibleRows } from "../src/state/tree";
import { textRows } from "../src/views/rows";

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

test("a search wants every word, and a number whole", () => {
  const found = (query: string) => find(query, ["y = R.add(x)", "z = R.exp(y)"], (each) => each).length;
  expect(["r.ADD y", "add exp", "add nonesuch", " "].map(found)).toEqual([1, 0, 0, 0]);
  const among = (query: string) => find(query, ["blocks.1.up f32", "blocks.10 f32"], (each) => each);
  expect([among("blocks.1"), among("f3").length]).toEqual([["blocks.1.up f32"], 2]);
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

test("a diff puts each new line under its old one, and folds what is calm unless a line there is pinned", () => {
  const text = { hunks: [[20, 21, 20, 21]], pairs: [[20, 20]] } as TextDiff;
  const kinds = (pinned: number) =>
    textRows(text, 22, new Set(), pinned)
      .map((row) => row.kind[0])
      .join("");
  expect(kinds(-1)).toBe("sssfsssons");
  expect(kinds(10)).toBe(`${"s".repeat(20)}ons`);
});
