import { expect, test } from "vitest";
import type { PictureRow } from "../../protocol";
import { linesOf } from "./pictureSvg";

test("a statement is wrapped and never cut off, and a bound loop goes by its thread", () => {
  const text = "a + ".repeat(100);
  expect(linesOf({ loops: [], text, count: 1 } as unknown as PictureRow).join("")).toBe(text);
  const loops = [{ name: "i", extent: "8", role: "thread", binding: "threadIdx.x" }];
  expect(linesOf({ loops, text: "", count: 1 } as PictureRow)).toEqual(["for threadIdx.x: 8"]);
});
