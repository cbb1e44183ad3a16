import { Annotation, Kind } from "../format";
import type { SourceBinding, ValueHistory } from "../protocol";
import { useKept } from "../state/kept";
import { useStore } from "../state/store";
import { DriftOfValue } from "../views/Drift";
import { Origins } from "./Origins";
import { Unanswered } from "./Unanswered";

export function Inspector() {
  const store = useStore();
  const answer = store.selection.detail.value;
  const detail = useKept(answer);
  const [history, found] = [store.selection.history.value, store.selection.found.value];
  const elsewhere = found?.function && found.function !== store.entry.value?.name ? found.function : null;
  return (
    <section class="inspector">
      <h2>
        <code>{detail?.name ?? store.location.value.selection}</code>
        {detail?.change && <Kind kind={detail.change} />}
        <button
          type="button"
          class="close"
          aria-label="Clear the selection"
          onClick={() => store.select(null)}
        >
          ×
        </button>
      </h2>
      {detail ? (
        <dl>
          {detail.was && (
            <>
              <dt>Before</dt>
              <dd class="was">
                <Annotation spans={detail.was} />
              </dd>
            </>
          )}
          <dt>{detail.was ? "After" : store.branch.value?.term}</dt>
          <dd>
            <Annotation spans={detail.annotation} />
          </dd>
          {detail.old_value && (
            <>
              <dt>Old value</dt>
              <dd>
                <code class="quiet">{detail.old_value}</code>
              </dd>
            </>
          )}
          <dt>Value</dt>
          <dd>
            <code>{detail.value}</code>
          </dd>
        </dl>
      ) : (
        detail === null && (
          <p class="quiet">
            {found?.variable === null && found.function
              ? "At this step it is computed by the kernel "
              : elsewhere
                ? "At this step it is in "
                : "It is not in the module at this step."}
            {found?.function && (found.variable === null || elsewhere) && (
              <button type="button" class="link" onClick={() => store.open(found.function as string)}>
                {found.function}
              </button>
            )}
          </p>
        )
      )}
      <LastDrift />
      <LastRun />
      {history?.state === "given" ? (
        <History history={history.value} />
      ) : (
        <p class="quiet">
          {history?.state === "failed"
            ? `Its history is not known. ${history.message}`
            : "Following it through the passes…"}
        </p>
      )}
      <Unanswered answer={answer} />
    </section>
  );
}

export function Sources({ sources }: { sources: SourceBinding[] }) {
  const store = useStore();
  return (
    <div class="chips">
      {sources.map((source) => (
        <button type="button" title={`Go to ${source.name} in the input`} onClick={() => store.point(source)}>
          {source.title} <span class="quiet">{source.name}</span>
        </button>
      ))}
    </div>
  );
}

function History({ history }: { history: ValueHistory }) {
  const store = useStore();
  const steps = store.steps.value;
  const lostAt = history.lost_at;
  return (
    <>
      {history.origins.length > 0 && <h3>In the model</h3>}
      <Origins rows={history.origins} />
      {lostAt !== null && (
        <button type="button" class="lost" onClick={() => store.go(lostAt)}>
          Which pass lost this shape? <b>{steps[lostAt]?.name}</b>
        </button>
      )}
      <h3>History</h3>
      {!history.events.length && history.places.length > 0 && <p class="quiet">No pass touched it.</p>}
      {history.events.map((event) => (
        <button
          type="button"
          class="event"
          aria-current={event.step === store.index.value}
          onClick={() => store.go(event.step)}
        >
          <b>{steps[event.step]?.name}</b> <Kind kind={event.kind} />
          <code>{[event.before, event.after].filter(Boolean).join(" → ")}</code>
        </button>
      ))}
      {history.sources.length > 0 && <h3>Comes from</h3>}
      <Sources sources={history.sources} />
      {history.kernels.length > 0 && <h3>Computed by</h3>}
      <div class="chips">
        {history.kernels.map((name) => (
          <button
            type="button"
            title={name}
            onClick={() => store.navigate({ kernel: name, mode: "kernels" })}
          >
            {name}
          </button>
        ))}
      </div>
      {history.fate && <p class="quiet">{history.fate}</p>}
    </>
  );
}

function LastDrift() {
  const store = useStore();
  const [run, variable, entry] = [store.lastRun.value, store.selection.variable.value, store.entry.value];
  if (!run?.drift || !store.overview.value?.connected || variable === null || !entry) return null;
  const where = { ...store.here.value, run: run.id, function: entry.name, variable };
  const row = run.drift.rows[store.answers.read("GetDriftRow", where).value?.[0] ?? -1];
  return row ? (
    <div class="value">
      <h3>Drift</h3>
      <DriftOfValue run={run} row={row} />
    </div>
  ) : null;
}

function LastRun() {
  const store = useStore();
  const [run, variable, entry] = [store.lastRun.value, store.selection.variable.value, store.entry.value];
  if (!run?.lenses.includes("values") || variable === null || !entry) return null;
  const value = store.answers.read("GetValues", {
    ...store.here.value,
    run: run.id,
    function: entry.name,
    variable,
  }).value?.[0];
  if (!value) return null;
  const tallest = Math.max(1, ...value.histogram);
  return (
    <div class="value">
      <h3>In the last run</h3>
      <p>
        <code>{value.actual}</code> <span class="quiet">for</span> <code>{value.annotation}</code>
      </p>
      <p class={value.nans || value.infinities ? "bad" : "quiet"}>
        {value.nans} NaN, {value.infinities} Inf
      </p>
      <div class="histogram" role="img" aria-label="Histogram">
        {value.histogram.map((count) => (
          <span style={{ height: `${(100 * count) / tallest}%` }} />
        ))}
      </div>
      <p class="range">
        <span>{value.minimum?.toPrecision(4)}</span>
        <span>{value.maximum?.toPrecision(4)}</span>
      </p>
      <div class="corner">
        <table>
          {value.corner.map((row) => (
            <tr>
              {row.map((cell) => (
                <td>{cell}</td>
              ))}
            </tr>
          ))}
        </table>
      </div>
    </div>
  );
}
