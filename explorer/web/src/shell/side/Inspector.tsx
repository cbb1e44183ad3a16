import { useKept } from "../../core/kept";
import { useStore } from "../../core/store";
import { DriftOfValue } from "../../features/run/Drift";
import type { Detail, ValueHistory } from "../../protocol";
import { Annotation, Kind, Path, Prose, Term } from "../../ui/format";
import { KINDS } from "../../ui/glossary";
import { Origins, Sources } from "../../ui/Origins";
import { Unanswered } from "../../ui/Unanswered";
import { Fact } from "./LensPanel";

export function Inspector() {
  const store = useStore();
  const answer = store.selection.detail.value;
  const detail = useKept(answer);
  const [history, found] = [store.selection.history.value, store.selection.found.value];
  const elsewhere = found?.function && found.function !== store.entry.value?.name ? found.function : null;
  const first = store.selection.firstName.value;
  const facts = store.reading.value.value?.facts.filter((fact) => fact.variable === detail?.id) ?? [];
  if (!store.selection.anchor.value && !store.selection.wanted.value)
    return (
      <section>
        <p class="quiet">
          Click a value in the graph or the text of a Relax function. This panel then shows its shape, where
          it comes from, and what each pass did to it.
        </p>
      </section>
    );
  return (
    <section class="inspector" aria-label="Inspector">
      <h2>
        <code>
          <Path name={detail?.known_as ?? detail?.name ?? store.location.value.selection ?? ""} />
        </code>
        {detail?.change && <Kind kind={detail.change} />}
        <button
          type="button"
          class="link"
          aria-label="Clear the selection"
          onClick={() => store.select(null)}
        >
          Clear
        </button>
      </h2>
      {detail?.known_as && (
        <p class="quiet alias">
          TVM calls it <code>{detail.name}</code> at this step.
        </p>
      )}
      {detail && first && ![detail.known_as, detail.name].includes(first) && (
        <p class="quiet">
          This is what became of <code>{first}</code>, which you selected.
        </p>
      )}
      {detail ? (
        <Described detail={detail} />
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
      {facts.length > 0 && <h3>The {store.lens.value} lens</h3>}
      {facts.map((fact) => (
        <Fact fact={fact} />
      ))}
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

function Described({ detail }: { detail: Detail }) {
  const store = useStore();
  const [step, base] = [store.step.value, store.base.value];
  const isLost = detail.change === "widened" && !base;
  return (
    <>
      <div class={`callout ${detail.was ? detail.change : ""}`}>
        <p>
          {detail.was ? (
            <span class="was">
              <Annotation spans={detail.was} /> →{" "}
            </span>
          ) : (
            <span class="quiet">
              <Term of="annotation">{store.branch.value?.term}</Term>{" "}
            </span>
          )}
          <Annotation spans={detail.annotation} />
        </p>
        {detail.was && (
          <p>
            {KINDS[detail.change ?? ""]}{" "}
            {isLost && <Prose text={step?.losses ?? "That is not known to be normal for this pass."} />}
          </p>
        )}
      </div>
      <h3>Defined as</h3>
      <code>{detail.value}</code>
      {detail.old_value && (
        <code class="quiet">
          <i>Before:</i> {detail.old_value}
        </code>
      )}
    </>
  );
}

function History({ history }: { history: ValueHistory }) {
  const store = useStore();
  const [steps, index] = [store.steps.value, store.index.value];
  const lostAt = history.lost_at;
  return (
    <>
      {lostAt !== null && lostAt !== index && (
        <button type="button" class="lost" onClick={() => store.go(lostAt)}>
          Which pass lost this shape? <b>{steps[lostAt]?.name}</b>
        </button>
      )}
      {history.origins.length > 0 && <h3>In the model</h3>}
      <Origins rows={history.origins} />
      <h3>Its history</h3>
      {!history.events.length && history.places.length > 0 && <p class="quiet">No pass touched it.</p>}
      <div class="events">
        {history.events.map((event) => (
          <button
            type="button"
            class={`event ${event.kind}`}
            title={[event.before, event.after].filter(Boolean).join(" → ")}
            aria-current={event.step === index}
            onClick={() => store.go(event.step)}
          >
            <b>{steps[event.step]?.name}</b> <span>{event.what}</span>
          </button>
        ))}
      </div>
      {history.sources.length > 0 && <h3>Comes from</h3>}
      <Sources sources={history.sources} />
      {history.kernels.length > 0 && <h3>Computed by</h3>}
      <div class="chips">
        {history.kernels.map((name) => (
          <button
            type="button"
            title="Open this kernel"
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
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard */}
      <div class="corner" tabIndex={0}>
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
