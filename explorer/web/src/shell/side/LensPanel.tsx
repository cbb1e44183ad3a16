import { useKept } from "../../core/kept";
import { useStore } from "../../core/store";
import { OtherBranch } from "../../features/run/Headline";
import type { Reading, SketchRow } from "../../protocol";
import { Prose } from "../../ui/format";
import { TERMS } from "../../ui/glossary";
import { OfferButton } from "../../ui/OfferButton";
import { Unanswered } from "../../ui/Unanswered";

export function LensPanel() {
  const store = useStore();
  const [reading, lens] = [useKept(store.reading.value), store.lens.value];
  const run =
    store.overview.value?.lenses.some(({ name, needs_run }) => name === lens && needs_run) &&
    store.lastRun.value;
  if (!lens)
    return (
      <section>
        <p class="quiet">{TERMS.lens}</p>
        {store.lenses.value.map(({ name, summary }) => (
          <button type="button" class="choice" onClick={() => store.navigate({ lens: name })}>
            <b>{name}</b> <span class="quiet">{summary}</span>
          </button>
        ))}
      </section>
    );
  return (
    <section class="lens">
      <h2>
        {lens}
        <button type="button" class="link" onClick={() => store.navigate({ lens: null })}>
          Close the lens
        </button>
      </h2>
      <p class="quiet">{store.overview.value?.lenses.find(({ name }) => name === lens)?.summary}</p>
      <p>
        {reading === null ? (
          store.entry.value?.kind === "relax" && store.entry.value.status !== "removed" ? (
            "This lens shows a run, and there has been none."
          ) : (
            "This lens has nothing to say of this function."
          )
        ) : (
          <Prose text={reading?.summary ?? ""} />
        )}
      </p>
      {run && <OtherBranch run={run} />}
      {reading?.chart && <Chart chart={reading.chart} />}
      {reading?.facts.map((fact) => (
        <Fact key={fact.subject + fact.offer?.passes} fact={fact} />
      ))}
      <Unanswered answer={store.reading.value} />
    </section>
  );
}

export function Fact({ fact }: { fact: Reading["facts"][number] }) {
  const store = useStore();
  return (
    <div class="fact">
      <button
        type="button"
        class="link"
        disabled={fact.variable === null}
        onClick={() => store.fromSide(() => store.select(fact.variable, undefined, true))}
      >
        {fact.subject}
      </button>
      {fact.lines.map((line) => (
        <p>
          <Prose text={line} />
        </p>
      ))}
      {fact.sketch.length > 0 && <Sketch rows={fact.sketch} />}
      <OfferButton offer={fact.offer} />
    </div>
  );
}

function Sketch({ rows }: { rows: SketchRow[] }) {
  return (
    <table class="sketch">
      <tr>
        <th>pattern</th>
        <td />
        <th>found</th>
      </tr>
      {rows.map(({ depth, wanted, found, differs }) => (
        <tr class={differs ? "bad" : undefined}>
          <td style={{ paddingLeft: `${depth * 9}px` }}>
            {depth > 0 && <span class="quiet">└</span>}
            {wanted}
          </td>
          <td>{differs && "≠"}</td>
          <td>{found}</td>
        </tr>
      ))}
    </table>
  );
}

const MOST_SPANS = 300;

/** Lanes on a shared axis, under a curve. Each span is a button that selects its binding. */
function Chart({ chart }: { chart: NonNullable<Reading["chart"]> }) {
  const store = useStore();
  if (!chart.curve.length) return null;
  const length = chart.curve.length;
  const peak = chart.curve.reduce((most, each) => Math.max(most, each), 1);
  const outline = chart.curve.map((height, at) => `V${1 - height / peak}H${at + 1}`).join("");
  return (
    <figure class="lanes">
      <figcaption>{chart.caption}</figcaption>
      <div class="lane">
        <span>In use, with the peak marked</span>
        <div class="curve">
          <svg viewBox={`0 0 ${length} 1`} preserveAspectRatio="none" aria-hidden="true">
            <path d={`M0,1${outline}V1z`} />
          </svg>
          <i style={{ left: `${(100 * (chart.curve.indexOf(peak) + 0.5)) / length}%` }}>▲</i>
        </div>
      </div>
      {chart.lanes.map((lane) => (
        <div class="lane">
          <span>{lane.label}</span>
          <div>
            {lane.spans.slice(0, MOST_SPANS).map(({ start, end, label, variable }) => (
              <button
                type="button"
                title={label}
                aria-label={label}
                aria-current={
                  variable !== null &&
                  !!store.selection.piece.value.value?.nodes.some(
                    (node) =>
                      node.members?.includes(variable) &&
                      node.members.includes(store.selection.variable.value ?? -1),
                  )
                }
                style={{
                  left: `${(100 * start) / length}%`,
                  width: `${(100 * (end - start + 1)) / length}%`,
                }}
                onClick={() => store.fromSide(() => store.select(variable, undefined, true))}
              >
                {(end - start + 1) / length > 0.2 && label}
              </button>
            ))}
          </div>
        </div>
      ))}
    </figure>
  );
}
