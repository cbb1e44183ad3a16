import { expect, test } from "vitest";
import type { CheckReport, RunReport } from "../../protocol";
import { rightness } from "./answer";

const PLAIN = {
  outputs: [{ nans: 0 }],
  hazards: [],
  mismatch: null,
  max_error: null,
  agreement: null,
  time: {},
};
const tone = (run: object, verdict?: string) =>
  rightness({ ...PLAIN, ...run } as unknown as RunReport, verdict ? ({ verdict } as CheckReport) : null).tone;

test("a run that was compared with nothing is not called right", () => {
  expect([tone({}), tone({ time: null }), tone({}, "inconclusive")]).toEqual([
    "unknown",
    "unknown",
    "unknown",
  ]);
  expect([tone({ max_error: 0 }), tone({ agreement: "It agrees." }), tone({}, "ok")]).toEqual([
    "good",
    "good",
    "good",
  ]);
});

test("any sign of a fault outweighs any agreement", () => {
  for (const fault of [{ hazards: [{}] }, { mismatch: "It differs." }, { outputs: [{ nans: 1 }] }])
    expect(tone({ max_error: 0, ...fault }, "ok")).toBe("bad");
  expect(tone({ max_error: 0 }, "wrong-result")).toBe("bad");
});
