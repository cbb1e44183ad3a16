import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { unpack } from "./packing";

const PACK =
  "import sys; from explorer.hosts.report.packing import pack; sys.stdout.buffer.write(pack(sys.stdin.buffer.read()))";

test("what Python packs comes back as it was", () => {
  const layers = Array.from({ length: 300 }, (_, at) => `{"id":${9000 - 7 * at},"name":"lv${at} → é"}`);
  for (const text of [`007 0 -0.50 1e-05 999999999 1 12345678901234567890 ${layers}`, "no number"])
    expect(unpack(execFileSync("python", ["-c", PACK], { input: text, cwd: "../.." }))).toBe(text);
}, 120_000);
