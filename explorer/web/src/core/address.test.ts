import { expect, test } from "vitest";
import { addressOf, type Subject, subjectOf } from "../features/gallery/address";
import { type Location, Mode } from "../protocol";
import { fromQuery, OVERVIEW, START, toQuery } from "./address";

const FULL: Location = {
  branch: "other: a & b",
  step: 7,
  mode: "types",
  function: "fused_add",
  selection: "lv#2",
  origin: { function: "main", step: 0 },
  lens: "cuda-graph",
  kernel: "softmax",
  tab: "Threads",
  beside: true,
  base: { branch: "main", step: 0 },
};

test("every part of a location comes back from its address, alone and together", () => {
  const plain = { ...START, branch: "main" };
  const alone = Object.entries(FULL).map(([key, value]) => ({ ...plain, [key]: value }));
  for (const location of [plain, FULL, ...alone, ...Mode.options.map((mode) => ({ ...plain, mode }))])
    expect(fromQuery(new URLSearchParams(`${toQuery(location)}`))).toEqual(location);
});

test("an address with nothing usable in it is the Overview", () => {
  expect(fromQuery(new URLSearchParams("view=nonesuch"))).toEqual(OVERVIEW);
  expect(fromQuery(new URLSearchParams("lens=memory")).mode).toBe("graph");
  expect(fromQuery(new URLSearchParams("step=-3")).step).toBe(0);
});

test.each([
  ["", ""],
  ["", "LegalizeOps"],
  ["cuda", ""],
  ["llvm", "zero"],
])("the target '%s' and the passes '%s' come back from a link", (target, passes) => {
  const subject: Subject = { what: "example", content: "mlp", target, passes, module: "" };
  expect(subjectOf(new URLSearchParams(addressOf(subject, START)))).toEqual(subject);
});

test("pasted text is in no address", () => {
  const subject: Subject = { what: "text", content: "secret", target: "cuda", passes: "", module: "" };
  expect(addressOf(subject, START)).toBe("?step=0&view=graph");
});
