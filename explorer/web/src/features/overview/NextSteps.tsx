import { useStore } from "../../core/store";
import { duration } from "../../ui/format";
import { verdictWords } from "../run/answer";
import { checkBranch, driftBranch, optimizeBranch, runStep } from "../run/running";

/** The four things that people do with a model next. Each starts at one click, with the Run tab's settings. */
export function NextSteps() {
  const store = useStore();
  const [overview, branch] = [store.overview.value, store.branch.value];
  if (!overview?.can_run || !branch)
    return overview?.restriction ? null : (
      <p class="quiet">
        This is a saved {overview?.connected ? "trace" : "report"}. To check, run or optimize the model, open
        the model itself.
      </p>
    );
  const runs = overview.runs.filter((run) => run.branch_id === branch.id);
  const time = runs.findLast((run) => run.time)?.time;
  const inRunTab = (work: () => Promise<void>) => () => {
    store.navigate({ mode: "run" });
    return work();
  };
  const steps: [string, string, string, () => unknown][] = [
    [
      "Check",
      "Is it right?",
      branch.check
        ? `${verdictWords(branch.check.verdict)}.`
        : "Test the compiled model, and find any pass at fault.",
      () => checkBranch(store),
    ],
    [
      "Run",
      "What is slow?",
      time ? `The last run took ${duration(time.median_us)}.` : "Time the model, and each of its kernels.",
      inRunTab(() => runStep(store)),
    ],
    [
      "Optimize",
      "Can it be faster?",
      "Schedule its kernels for this machine, and check the result.",
      inRunTab(() => optimizeBranch(store)),
    ],
    [
      "Drift",
      "Does float16 hurt?",
      "See which operators lose accuracy at a lower precision.",
      inRunTab(() => driftBranch(store, branch.id)),
    ],
  ];
  return (
    <section class="next-steps" aria-label="Next steps">
      {steps.map(([name, question, about, start]) => (
        <button type="button" disabled={!!store.busy.value} onClick={start}>
          <b>{question}</b> <span class="quiet">{about}</span> <span class="go">{name} ›</span>
        </button>
      ))}
    </section>
  );
}
