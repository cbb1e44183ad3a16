import type { ComponentChild } from "preact";
import { useStore } from "../../core/store";
import type { Pointer, RunReport, Timing } from "../../protocol";
import { duration, Prose } from "../../ui/format";
import { OfferButton } from "../../ui/OfferButton";
import { Drift } from "./Drift";
import { Headline, OtherBranch } from "./Headline";
import { FunctionCaption, KernelTable } from "./KernelTable";
import { ModuleTimes } from "./ModuleTimes";
import { Roofline, Sweep } from "./plots";
import { AccessTable, Hazards } from "./Simulated";
import { Timeline } from "./Timeline";

const dimsOf = (run: RunReport) =>
  Object.entries(run.dims)
    .map((pair) => pair.join(" = "))
    .join(", ");

export function RunResults({ runs }: { runs: RunReport[] }) {
  const store = useStore();
  const run = store.lastRun.value as RunReport;
  const branch = store.overview.value?.branches.find((each) => each.id === run.branch_id);
  if (run.drift) return <Drift key={run.id} run={run} report={run.drift} />;
  const go = (label: ComponentChild, place?: Pointer | null, style?: string) =>
    place &&
    branch && (
      <button type="button" class={style} onClick={() => store.point(place, branch.name)}>
        {label}
      </button>
    );
  const timed = runs.filter((each) => !each.drift);
  const source = (kernel: string, caller = "") =>
    run.sources[kernel]?.[caller] ?? Object.values(run.sources[kernel] ?? {})[0];
  const link = (kernel: string, label: ComponentChild, style?: string) => go(label, source(kernel), style);
  /** A kernel that a later pass fuses away is opened at the step that was run. */
  function page(kernel: string, label: string, tab: string | null) {
    const place = run.in_kernels.includes(kernel)
      ? { mode: "kernels" as const, kernel, tab }
      : !tab &&
        run.at_step.includes(kernel) && { mode: "graph" as const, step: run.step_index, function: kernel };
    return (
      branch &&
      place && (
        <button type="button" class="link" onClick={() => store.navigate({ branch: branch.name, ...place })}>
          {label}
        </button>
      )
    );
  }
  const overlay = (lens: string, label: string) => (
    <button type="button" onClick={() => store.navigate({ lens, mode: "graph" })}>
      {label}
    </button>
  );
  return (
    <section aria-label="Result">
      <OtherBranch run={run} />
      <Headline run={run} link={(name) => link(name, name, "link") || name} />
      {run.optimized.map((sentence) => (
        <p>
          <Prose text={sentence} />
        </p>
      ))}
      {!run.time && (
        <Hazards run={run} link={link} threads={(name) => page(name, "Show its threads", "Threads")} />
      )}
      {run.mismatch && (
        <p class="refusal" role="alert">
          <Prose text={run.mismatch} /> {go("Show it", run.mismatch_at)}
        </p>
      )}
      {run.branch_id === store.branch.value?.id && <OfferButton offer={run.remedy} />}
      <p class="quiet">
        This run was from {run.step} in {run.branch}
        {run.adapter && `, on ${run.adapter}`}
        {dimsOf(run) && `, with ${dimsOf(run)}`}. <Prose text={run.notes.join(" ")} />
      </p>
      <div class="switches">
        {run.time && store.overview.value?.connected && overlay("time", "Time on the graph")}
        {run.lenses.includes("values") && overlay("values", "Values on the graph")}
        {go("First NaN", run.first_nan)}
      </div>
      <div class="plots">
        {run.ceilings && <Roofline kernels={run.kernels} ceilings={run.ceilings} />}
        {run.sweep.length > 1 && <Sweep points={run.sweep} dimension={run.swept ?? ""} />}
      </div>
      {run.time ? (
        run.functions.map((table) => {
          const modules = run.modules.filter((row) => row.function === table.name);
          return (
            <>
              <h3>Time by kernel</h3>
              <KernelTable
                caption={run.driver && <FunctionCaption table={table} />}
                table={table}
                rules={run.rules}
                page={(name) => page(name, "open", null)}
                link={(name) =>
                  go(<code>{name}</code>, source(name, table.name), "link") || <code>{name}</code>
                }
              />
              {modules.length > 0 && <h3>Time by module</h3>}
              {modules.length > 0 && (
                <ModuleTimes
                  rows={modules}
                  table={table}
                  link={({ name, slowest }) => go(name, slowest, "link") || name}
                />
              )}
            </>
          );
        })
      ) : (
        <AccessTable run={run} link={link} threads={(name) => page(name, "threads", "Threads")} />
      )}
      {run.timeline.length > 0 && (
        <Timeline
          key={run.id}
          run={run}
          choose={(name, caller) => {
            const place = source(name, caller);
            if (branch && place) store.point(place, branch.name);
          }}
        />
      )}
      {timed.length > 1 && <h3>Every run so far</h3>}
      {timed.length > 1 && <Earlier runs={timed} />}
      {run.outputs.length > 0 && <h3>Outputs</h3>}
      {run.outputs.map((output, at) => (
        <p class="output">
          Output {at} <code>{output.type}</code> <code class="quiet">{output.preview}</code>{" "}
          {output.nans > 0 && <b class="bad">{output.nans} NaN</b>}
        </p>
      ))}
    </section>
  );
}

function ratioOf(time: Timing, first: Timing): string {
  const ratio = time.median_us / first.median_us;
  const text = `${ratio.toPrecision(ratio < 0.1 ? 2 : 3)}×`;
  if (time.spread_us === null || first.spread_us === null) return `${text}, from single calls`;
  const isReal = Math.abs(time.median_us - first.median_us) > 2 * (time.spread_us + first.spread_us);
  return isReal ? text : "within the noise";
}

/** A run is compared only with the first one of the same function at the same sizes. */
function Earlier({ runs }: { runs: RunReport[] }) {
  const workOf = (run: RunReport) => JSON.stringify([run.function, Object.entries(run.dims).sort()]);
  return (
    <table class="data" aria-label="Runs">
      <tr>
        {[
          "branch",
          "from",
          "function",
          "device",
          "at",
          "kernel calls",
          "time",
          "against the first run like it",
        ].map((name) => (
          <th>{name}</th>
        ))}
      </tr>
      {runs.map((run) => {
        const calls = run.kernels.reduce((sum, kernel) => sum + kernel.calls, 0);
        const first = runs.find((each) => each.time && workOf(each) === workOf(run))?.time;
        const ratio = run.time && first && run.time !== first && ratioOf(run.time, first);
        const time = run.time ? duration(run.time.median_us) : "not timed";
        return (
          <tr>
            {[run.branch, run.step, run.function, run.device, dimsOf(run), calls, time, ratio].map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        );
      })}
    </table>
  );
}
