import type { ComponentChild } from "preact";
import { useStore } from "../../core/store";
import type { RunReport } from "../../protocol";
import { duration, Prose } from "../../ui/format";
import { rightness } from "./answer";
import { checkBranch, optimizeBranch } from "./running";

/** A run's three answers. `link` leads from a kernel's name to what it computes. */
export function Headline({ run, link }: { run: RunReport; link: (kernel: string) => ComponentChild }) {
  const store = useStore();
  const branch = store.overview.value?.branches.find((each) => each.id === run.branch_id);
  const right = rightness(run, branch?.check);
  const canAct = store.overview.value?.can_run && branch === store.branch.value;
  const action = (label: string, act: () => unknown) =>
    canAct && (
      <button type="button" class="link" disabled={!!store.busy.value} onClick={act}>
        {label}
      </button>
    );
  const [slowest] = run.kernels.toSorted((a, b) => (b.total_us ?? 0) - (a.total_us ?? 0));
  const whole = run.functions.reduce((sum, each) => sum + each.total_us, 0);
  const ofWhat = run.functions.some((each) => each.outside_us === null) ? "the kernels' time" : "the time";
  return (
    <div class="headline">
      <div class={`is-${right.tone}`}>
        <p>Is it right?</p>
        <strong>{right.answer}</strong>
        <p>
          <Prose text={right.why} />{" "}
          {right.tone === "unknown" && !branch?.check && action("Check it", () => checkBranch(store))}
        </p>
      </div>
      <div>
        <p>How fast is it?</p>
        <h2>
          {run.time ? (
            <>
              {duration(run.time.median_us)}{" "}
              <small>
                {run.time.spread_us === null
                  ? `for one call of ${run.function}`
                  : `± ${duration(run.time.spread_us)}`}
              </small>{" "}
              on {run.device}
            </>
          ) : (
            "On the simulator"
          )}
        </h2>
        <p>
          {[
            run.speed_up,
            run.framework,
            run.time_without_graph &&
              `Without CUDA graphs it takes ${duration(run.time_without_graph.median_us)}.`,
            !run.time && "The simulator does not measure time.",
          ]
            .filter(Boolean)
            .join(" ")}
        </p>
      </div>
      {slowest?.total_us != null && (
        <div>
          <p>What is slowest?</p>
          <strong class="slowest">{link(slowest.name)}</strong>
          <p>
            This kernel takes {Math.round((100 * slowest.total_us) / (whole || 1))}% of {ofWhat}.
          </p>
        </div>
      )}
      {run.advice && (
        <p class="advice">
          <Prose text={run.advice} /> {action("Optimize it", () => optimizeBranch(store))}
        </p>
      )}
    </div>
  );
}

/** Says so wherever a run is shown that is not of the branch on show. */
export function OtherBranch({ run }: { run: RunReport }) {
  const store = useStore();
  if (run.branch_id === store.branch.value?.id) return null;
  const isThere = store.overview.value?.branches.some(({ id }) => id === run.branch_id);
  return (
    <p class="warning" role="status">
      This is a run of {run.branch}, {isThere ? "not the branch on show" : "as that was before it changed"}.
    </p>
  );
}
