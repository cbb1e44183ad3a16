import { expect, test } from "vitest";
import { find } from "./search";

test("a search wants every word, and a number whole", () => {
  const found = (query: string) => find(query, ["y = R.add(x)", "z = R.exp(y)"], (each) => each).length;
  expect(["r.ADD y", "add exp", "add nonesuch", " "].map(found)).toEqual([1, 0, 0, 0]);
  const among = (query: string) => find(query, ["blocks.1.up f32", "blocks.10 f32"], (each) => each);
  expect([among("blocks.1"), among("f3").length]).toEqual([["blocks.1.up f32"], 2]);
});
