/** What a run has established about being right, and nothing more. */
import type { CheckReport, RunReport } from "../../protocol";
import { counted } from "../../ui/format";

export interface Rightness {
  tone: "good" | "bad" | "unknown";
  answer: string;
  why: string;
}

export function verdictWords(verdict: string): string {
  return (
    { ok: "Check found no fault", inconclusive: "Check could not tell" }[verdict] ?? "Check found a fault"
  );
}

/** `check` is the verdict on the branch that was run. Any sign of a fault outweighs any agreement. */
export function rightness(run: RunReport, check: CheckReport | null | undefined): Rightness {
  const nans = run.outputs.reduce((sum, output) => sum + output.nans, 0);
  const bad = (answer: string, why: string): Rightness => ({ tone: "bad", answer, why });
  if (run.hazards.length) return bad("No", `The simulator found ${counted(run.hazards.length, "hazard")}.`);
  if (run.mismatch) return bad("No", "Its result is not the CPU's.");
  if (check && !["ok", "inconclusive"].includes(check.verdict))
    return bad("No", `${verdictWords(check.verdict)}.`);
  if (nans) return bad("It gives NaN", `Its outputs hold ${counted(nans, "NaN")} for these inputs.`);
  const safe = run.time ? "" : "No hazard was found. ";
  const agreement =
    run.agreement ??
    (run.max_error !== null &&
      `It agrees with the CPU${run.swept ? " at every size" : ""}. The largest difference is ${run.max_error.toPrecision(2)}.`);
  if (agreement) return { tone: "good", answer: "It agrees", why: safe + agreement };
  if (check?.verdict === "ok")
    return {
      tone: "good",
      answer: "No fault found",
      why: `${safe}That is the verdict of Check, on its own inputs.`,
    };
  const why = check ? `${verdictWords(check.verdict)}.` : "This run was not compared with anything.";
  return { tone: "unknown", answer: check ? "Not known" : "Not checked", why: safe + why };
}
