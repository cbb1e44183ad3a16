import { expect, test } from "vitest";
import { rowAt, rowsOf } from "./wrapping";

test("a line wraps at a space, and a long word anywhere", () => {
  expect(["", "abcd", "ab cd", "a bcdefgh", "abcdefghi"].map((line) => rowsOf(line, 4))).toEqual([
    1, 1, 2, 3, 3,
  ]);
  expect(rowsOf("abcdefghi", 4, 2)).toBe(4);
});

test("a height belongs to the row that starts at or above it", () => {
  expect([-5, 0, 17, 18, 999].map((y) => rowAt([0, 18, 54], y))).toEqual([0, 0, 0, 1, 2]);
});
