import { useSignal } from "@preact/signals";
import { useStore } from "../../core/store";
import type { CallSpan, RunReport } from "../../protocol";
import { download, duration, fromBase64 } from "../../ui/format";

const LANES = [
  ["functions", ["function"]],
  ["kernels", ["kernel", "graph", "cache call"]],
  ["the cache's", ["cache kernel"]],
] as const;
const LABELLED_PERCENT = 4;

const endOf = (span: CallSpan) => span.start_us + span.duration_us;

/** The calls of one run, and the gaps between them. `choose` leads to what a kernel computes. */
export function Timeline({
  run,
  choose,
}: {
  run: RunReport;
  choose: (kernel: string, caller: string) => void;
}) {
  const store = useStore();
  const zoomed = useSignal(-1);
  const calls = run.timeline.filter((span) => span.kind === "function");
  const call = calls[zoomed.value];
  const [from, to] = call ? [call.start_us, endOf(call)] : [0, Math.max(...run.timeline.map(endOf))];
  const shown = run.timeline.filter((span) => endOf(span) > from && span.start_us < to);
  const percent = (time: number) => (100 * time) / (to - from || 1);

  function open(span: CallSpan) {
    if (span.kind === "function") zoomed.value = call ? -1 : calls.indexOf(span);
    else choose(span.name, span.function);
  }

  async function save() {
    const data = await store.command("GetTimelineFile", { run: run.id });
    if (data) download("timeline.json", fromBase64(data), "application/json");
  }

  return (
    <figure class="timeline" aria-label="Timeline">
      <figcaption>
        <span>
          <b>Timeline</b> of one profiled run, {duration(to - from)}
          {run.timeline_calls > run.timeline.length &&
            ` (the first ${run.timeline.length} of ${run.timeline_calls} calls; the file has all)`}
        </span>
        {calls.length > 1 && (
          <select
            aria-label="Part of the timeline"
            value={zoomed.value}
            onChange={(event) => (zoomed.value = Number(event.currentTarget.value))}
          >
            <option value={-1}>all calls</option>
            {calls.map(({ name }, at) => (
              <option value={at}>{`${at + 1}. ${name}`}</option>
            ))}
          </select>
        )}
        {store.overview.value?.connected && (
          <button type="button" onClick={save}>
            Save for Perfetto
          </button>
        )}
      </figcaption>
      {LANES.map(([label, kinds]) => {
        const spans = shown.filter((span) => (kinds as readonly string[]).includes(span.kind));
        return (
          spans.length > 0 && (
            <div class="lane">
              <span class="quiet">{label}</span>
              <div>
                {spans.map((span) => (
                  <button
                    type="button"
                    tabIndex={-1}
                    aria-label={span.name}
                    data-kind={span.kind}
                    title={`${span.name}: ${duration(span.duration_us)}`}
                    style={{
                      left: `${percent(span.start_us - from)}%`,
                      width: `${percent(span.duration_us)}%`,
                    }}
                    onClick={() => open(span)}
                  >
                    {percent(span.duration_us) > LABELLED_PERCENT && span.name.replace(/^vm\.builtin\./, "")}
                  </button>
                ))}
              </div>
            </div>
          )
        );
      })}
    </figure>
  );
}
