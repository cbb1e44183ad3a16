import { expect, test } from "vitest";
import { explained } from "./glossary";

test("a term is explained at its first use, and never inside a name", () => {
  const text = "4 sectors, a sector, an injective one, my_warp, FuseTIR and /opaque/Add";
  const parts = explained(text);
  expect(parts.map(([part]) => part).join("")).toBe(text);
  expect(parts.flatMap(([part, meaning]) => (meaning ? [part] : []))).toEqual(["sectors", "injective"]);
});
