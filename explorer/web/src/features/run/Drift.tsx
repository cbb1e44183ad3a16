import { batch, useSignal } from "@preact/signals";
import { useStore } from "../../core/store";
import type { DriftReport, DriftRow, RunReport } from "../../protocol";
import { Prose } from "../../ui/format";
import { OtherBranch } from "./Headline";
import { Errors, errorText } from "./plots";
import { driftBranch } from "./running";

const FIRST_ROWS = 12;
const sizeOf = (error: number | null) => error ?? Number.MAX_VALUE;

/** Where a branch loses accuracy: along the model, by operator and by module. */
export function Drift({
  run,
  report: { sentences, rows, modules },
}: {
  run: RunReport;
  report: DriftReport;
}) {
  const store = useStore();
  const ranked = [...rows.keys()].sort(
    (a, b) => sizeOf(rows[b]?.own_error ?? null) - sizeOf(rows[a]?.own_error ?? null),
  );
  const [chosen, showsAll, within] = [useSignal(ranked[0] ?? -1), useSignal(false), useSignal("")];
  const branch = store.overview.value?.branches.find((each) => each.id === run.branch_id);
  const [headline = "", ...rest] = sentences;
  const row = rows[chosen.value];
  const largest = modules.filter((each) => each.depth < 2);

  function search(event: SubmitEvent) {
    event.preventDefault();
    driftBranch(store, run.branch_id, [], within.value);
  }

  function show({ at }: DriftRow) {
    batch(() => {
      store.navigate({ lens: "drift" });
      if (at && branch) store.point(at, branch.name);
    });
  }

  return (
    <section aria-label="Drift" class="drift">
      <OtherBranch run={run} />
      <h2>{headline}</h2>
      <p>
        <Prose text={rest.join(" ")} />{" "}
        <span class="quiet">
          This is {run.step} in {run.branch}.
        </span>
      </p>
      <form class="switches" onSubmit={search}>
        <button type="button" disabled={!row} onClick={() => row && show(row)}>
          Drift on the graph
        </button>
        {branch && store.overview.value?.can_run && (
          <>
            <label>
              Keep as few operators in float32 as give an error within{" "}
              <input
                size={6}
                required
                placeholder="3e-3"
                value={within}
                onInput={(event) => (within.value = event.currentTarget.value)}
              />
            </label>
            <button type="submit" disabled={!!store.busy.value}>
              Find them
            </button>
          </>
        )}
      </form>
      <div class="plots">
        {rows.length > 0 && <Errors rows={rows} chosen={chosen.value} choose={(at) => (chosen.value = at)} />}
        {row && (
          <div class="plot">
            <button type="button" class="link name" onClick={() => show(row)}>
              {row.name}
            </button>
            <DriftOfValue run={run} row={row} />
          </div>
        )}
      </div>
      <h3>Errors by value</h3>
      <table class="data" aria-label="Errors by value">
        <tr>
          {["value", "operator", "own error", "error", "remarks"].map((name) => (
            <th>
              <Prose text={name} />
            </th>
          ))}
        </tr>
        {(showsAll.value ? ranked : ranked.slice(0, FIRST_ROWS)).map((at) => {
          const { name, operator, own_error, error, remarks } = rows[at] as DriftRow;
          return (
            <tr aria-current={at === chosen.value}>
              <td>
                <button type="button" class="link name" onClick={() => (chosen.value = at)}>
                  {name}
                </button>
              </td>
              {[operator, errorText(own_error), errorText(error), remarks.join("; ")].map((cell) => (
                <td>{cell}</td>
              ))}
            </tr>
          );
        })}
      </table>
      {ranked.length > FIRST_ROWS && (
        <p>
          <button type="button" class="link" onClick={() => (showsAll.value = !showsAll.value)}>
            {showsAll.value ? "Show only the largest" : `Show all ${ranked.length} values`}
          </button>
        </p>
      )}
      {largest.length > 0 && <h3>Errors by module</h3>}
      {largest.length > 0 && (
        <table class="data" aria-label="Errors by module">
          <caption class="quiet">
            A module's own error is the root of the summed squares of its operators'.
          </caption>
          <tr>
            <th>module</th>
            <th>own error</th>
          </tr>
          {largest.map(({ name, depth, own_error }) => (
            <tr>
              <td style={{ paddingLeft: `${16 * depth}px` }}>{name}</td>
              <td>{errorText(own_error)}</td>
            </tr>
          ))}
        </table>
      )}
    </section>
  );
}

/** One value's errors, and the sizes of its numbers against what its dtype can hold. */
export function DriftOfValue({ run, row }: { run: RunReport; row: DriftRow }) {
  const store = useStore();
  const tallest = Math.max(1, ...row.reference, ...row.own);
  const [from, to] = row.limits;
  const canKeep =
    store.overview.value?.can_run && store.overview.value.branches.some(({ id }) => id === run.branch_id);
  return (
    <div class="value-drift">
      <p>
        Its operator adds <b>{errorText(row.own_error)}</b>, and it is off by <b>{errorText(row.error)}</b> in
        all.
      </p>
      {(["reference", "own"] as const).map((side) => (
        <figure>
          <figcaption>{side === "own" ? `In ${row.dtype}` : "In the reference"}</figcaption>
          <div class="sizes" role="img" aria-label={`Sizes of the ${side} numbers`}>
            <i style={{ left: `${100 * from}%`, width: `${100 * (to - from)}%` }} />
            {row[side].map((count) => (
              <span style={{ height: count ? `max(2px, ${(100 * count) / tallest}%)` : 0 }} />
            ))}
          </div>
        </figure>
      ))}
      <p class="quiet">
        Sizes, on a scale of powers. The shaded part, {row.range}, is what {row.dtype} holds in full.
      </p>
      {row.remarks.length > 0 && <p class="remarks">Note: {row.remarks.join("; ")}.</p>}
      {canKeep && row.own_error !== 0 && (
        <button
          type="button"
          disabled={!!store.busy.value}
          onClick={() => driftBranch(store, run.branch_id, [row.key])}
        >
          Keep it in float32
        </button>
      )}
    </div>
  );
}
