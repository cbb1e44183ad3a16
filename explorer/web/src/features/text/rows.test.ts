import { expect, test } from "vitest";
import type { TextDiff } from "../../protocol";
import { sideBySide, textRows } from "./rows";

test("a diff puts each new line under its old one, and folds what is calm unless a line there is pinned", () => {
  const text = { hunks: [[20, 21, 20, 21]], pairs: [[20, 20]] } as TextDiff;
  const kinds = (pinned: number) =>
    textRows(text, 22, new Set(), pinned)
      .map((row) => row.kind[0])
      .join("");
  expect(kinds(-1)).toBe("sssfsssons");
  expect(kinds(10)).toBe(`${"s".repeat(20)}ons`);
});

test("side by side, a line is beside the one that it replaces, and old lines keep their own numbers", () => {
  const text = { hunks: [[1, 3, 1, 2]], pairs: [[1, 2]] } as TextDiff;
  const cells = sideBySide(textRows(text, 3, new Set(), -1));
  const numbers = cells.map((pair) => pair.map((row) => (row ? (row.oldLine ?? row.line) : "-")).join(" "));
  expect(numbers).toEqual(["0 0", "1 -", "2 1", "3 2"]);
});
