import { useEffect } from "preact/hooks";
import { isCounted } from "../../core/counts";
import { useLeftPicture } from "../../core/leaving";
import { useStore } from "../../core/store";
import { visibleRows } from "../../core/tree";
import type { Counts, EntrySummary, ModelSummary, Port } from "../../protocol";
import { Annotation, counted, duration, markDrawn, Prose, Term } from "../../ui/format";
import { Unanswered } from "../../ui/Unanswered";
import { openingSvg } from "../graph/exporting";
import { NextSteps } from "./NextSteps";
import { mostChanging } from "./ranking";

const [MOST_OPERATORS, MOST_PASSES, MOST_FINDINGS, MOST_FUNCTIONS] = [8, 10, 6, 4];

/** Where a model opens: what it is, what the compiler made of it, and what to do next. */
export function OverviewView() {
  const store = useStore();
  const answer = store.answers.read("GetModelSummary", { branch: store.here.value.branch });
  const summary = answer.value;
  useEffect(() => void (summary && markDrawn()), [summary]);
  const entry = summary && store.host.keepPicture && store.entry.value;
  const name = `${entry?.name} after ${store.step.value?.name}`;
  useLeftPicture(name, entry?.kind === "relax" ? () => openingSvg(store.answers, entry.view, name) : null, [
    entry,
  ]);
  if (!summary) return <Unanswered answer={answer} />;
  return (
    <div class="overview">
      <div>
        <Lead summary={summary} />
        <NextSteps />
        <div class="columns">
          <div>
            <section aria-label="Inputs and outputs">
              <h3>Inputs and outputs</h3>
              {summary.functions.slice(0, MOST_FUNCTIONS).map((entry) => (
                <Entry entry={entry} isNamed={summary.functions.length > 1 || entry.name !== "main"} />
              ))}
              {summary.functions.length > MOST_FUNCTIONS && (
                <p class="quiet">
                  The Graph lists {counted(summary.functions.length - MOST_FUNCTIONS, "more function")}.
                </p>
              )}
              {!summary.functions.length && <p class="quiet">The module has no public function.</p>}
            </section>
            {summary.operators.length > 0 && <Operators operators={summary.operators} />}
          </div>
          <div>
            <Passes />
            <Findings />
          </div>
        </div>
      </div>
    </div>
  );
}

function Lead({
  summary: { operators, kernels, kernel_calls, weights, seconds },
}: {
  summary: ModelSummary;
}) {
  const store = useStore();
  const [branch, steps] = [store.branch.value, store.steps.value];
  const total = operators.reduce((sum, [, count]) => sum + count, 0);
  return (
    <div class="lead-in">
      <h2>{branch?.title}</h2>
      <p>
        {total > 0 && `It has ${counted(total, "operator")}${weights ? ` and ${weights}` : ""}. `}
        {steps.length > 1
          ? `The passes of TVM ${branch?.tvm} took ${duration(seconds * 1e6)}${branch?.failure == null ? "" : " before one failed"}. `
          : "No pass has run on it yet. "}
        {!!kernels && (
          <>
            {branch?.failure == null ? "The result has " : "By then it had "}
            <button type="button" class="link" onClick={() => store.navigate({ mode: "kernels" })}>
              {counted(kernels, "kernel")}
            </button>
            {kernel_calls ? ` and ${counted(kernel_calls, "kernel call")}. ` : ". "}
          </>
        )}
        <button type="button" class="link" onClick={() => store.navigate({ mode: "graph" })}>
          See its graph ›
        </button>
      </p>
    </div>
  );
}

function Entry({ entry, isNamed }: { entry: EntrySummary; isNamed: boolean }) {
  const store = useStore();
  const row =
    (side: string) =>
    ({ name, annotation, variable }: Port) => (
      <tr>
        <td class="quiet">{side}</td>
        <td>
          {variable === null ? (
            name
          ) : (
            <button
              type="button"
              class="link"
              onClick={() => store.point({ step: 0, function: entry.name, variable })}
            >
              {name}
            </button>
          )}
        </td>
        <td>
          <Annotation spans={annotation} />
        </td>
      </tr>
    );
  return (
    <table class="data ports">
      {isNamed && (
        <caption>
          <button
            type="button"
            class="link"
            onClick={() => store.navigate({ mode: "graph", step: 0, function: entry.name })}
          >
            <b>{entry.name}</b>
          </button>
        </caption>
      )}
      {entry.inputs.map(row("input"))}
      {entry.more_inputs > 0 && (
        <tr class="quiet">
          <td />
          <td colSpan={2}>and {counted(entry.more_inputs, "more parameter")}</td>
        </tr>
      )}
      {entry.outputs.map(row("output"))}
    </table>
  );
}

function Operators({ operators }: { operators: ModelSummary["operators"] }) {
  const store = useStore();
  const rest = operators.slice(MOST_OPERATORS);

  function find(name: string) {
    store.query.value = name;
    store.navigate({ mode: "graph", step: 0 });
  }

  return (
    <section aria-label="Operators">
      <h3>Operators</h3>
      <table class="operators">
        {operators.slice(0, MOST_OPERATORS).map(([name, count]) => (
          <tr>
            <td>
              <button type="button" class="link" title="Find them in the graph" onClick={() => find(name)}>
                {name}
              </button>
            </td>
            <td>
              <i style={{ width: `${(80 * count) / (operators[0]?.[1] ?? 1)}%` }} /> {count}
            </td>
          </tr>
        ))}
      </table>
      {rest.length > 0 && (
        <p class="quiet">It also has {rest.map(([name, count]) => `${count} ${name}`).join(", ")}.</p>
      )}
    </section>
  );
}

function Passes() {
  const store = useStore();
  const steps = store.steps.value;
  const rows = visibleRows(steps, new Set(), 0).filter((row) => row.index && isCounted(row));
  const known = rows.flatMap(({ index }) => {
    const counts = store.counts.of(index);
    return counts ? [[index, counts] as [number, Counts]] : [];
  });
  const ranked = mostChanging(known, MOST_PASSES);
  return (
    <section aria-label="The passes that changed most">
      <h3>The passes that changed most</h3>
      {ranked.map(([index, { summary, alarming }]) => (
        <button
          type="button"
          class="choice"
          title={steps[index]?.purpose ?? undefined}
          onClick={() => store.go(index)}
        >
          <b>{steps[index]?.label}</b>{" "}
          <span class={alarming ? "alarming" : "quiet"}>
            <Prose text={summary.replace(/^Here, (.)/, (_, first) => first.toUpperCase())} />
          </span>
        </button>
      ))}
      {known.length < rows.length ? (
        <p class="quiet" role="status">
          So far, {known.length} of the {rows.length} passes that changed something have been compared.
        </p>
      ) : (
        !ranked.length && (
          <p class="quiet">
            {steps.length > 1
              ? "No pass changed anything."
              : "A pass is one rewrite of the model by the compiler."}
            {store.branch.value?.can_edit && " Choose “Apply a pass” to try one."}
          </p>
        )
      )}
    </section>
  );
}

function Findings() {
  const store = useStore();
  const steps = store.steps.value;
  const rows = visibleRows(steps, new Set(), 0).filter(isCounted);
  // Counting a pass works out its findings, and does so in pieces that keep nothing else waiting.
  const isReady = rows.every(({ index, step }) => store.counts.of(index) || step.error);
  const answer = isReady ? store.answers.read("GetAllFindings", { branch: store.here.value.branch }) : null;
  const findings = answer?.value ?? [];

  function show(step: number) {
    store.go(step);
    store.showSide("findings");
  }

  return (
    <section aria-label="Findings">
      <h3>Findings</h3>
      {findings.slice(0, MOST_FINDINGS).map(({ step, cause, count }) => (
        <button type="button" class="choice" onClick={() => show(step)}>
          <b>{steps[step]?.label}</b>{" "}
          <span class="quiet">
            <Prose text={cause} /> {count > 1 && `(${count} times)`}
          </span>
        </button>
      ))}
      <p class="quiet" role="status">
        {answer?.state === "failed"
          ? `They are not known. ${answer.message}`
          : !answer?.value
            ? "The passes are still being read."
            : findings.length > MOST_FINDINGS
              ? `There are ${findings.length - MOST_FINDINGS} more. The strip above marks each pass that has one.`
              : !findings.length && (
                  <>
                    No <Term of="lens" /> has anything to point out. That comes from reading the model, and
                    says nothing of its results.
                  </>
                )}
      </p>
    </section>
  );
}
