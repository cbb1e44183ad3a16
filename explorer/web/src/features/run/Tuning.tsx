import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { ask, refusalOf } from "../../core/answers";
import { useStore } from "../../core/store";
import type { ScheduleLine, TrialBesideBest, TunedKernel } from "../../protocol";
import { duration } from "../../ui/format";
import { Highlighted } from "../../ui/highlight";
import { Trials } from "./plots";

interface Opened extends TrialBesideBest {
  kernel: TunedKernel;
  trial: number;
}

const reveal = (element: Element | null) => element?.scrollIntoView({ block: "nearest" });

/** How long Optimize tunes, and each trial as it arrives. A point opens its schedule beside the best. */
export function Tuning({ refuse }: { refuse: (why: string) => unknown }) {
  const store = useStore();
  const kernels = useSignal<TunedKernel[]>([]);
  const opened = useSignal<Opened | null>(null);
  const { seconds, database } = store.runForm.value;
  const busy = store.busy.value;

  // A tuning reports its progress after each trial.
  useEffect(() => {
    let isLatest = true;
    ask(store.host, "GetTuning", {}).then(
      (found) => {
        if (isLatest) kernels.value = found;
        if (isLatest && !found.length) opened.value = null;
      },
      () => {},
    );
    return () => (isLatest = false);
  }, [busy]);

  async function open(kernel: TunedKernel, trial: number) {
    try {
      const both = await ask(store.host, "GetTuningTrial", { kernel: kernel.name, trial, best: kernel.best });
      opened.value = { ...both, kernel, trial };
    } catch (error) {
      refuse(refusalOf(error).message);
    }
  }

  function openFolder() {
    refuse("");
    opened.value = null;
    store.command("OpenTuning", { folder: database }, refuse);
  }

  const shown = opened.value;
  return (
    <details class="tuning" open={kernels.value.length > 0 || undefined}>
      <summary>Tuning{Number(seconds) > 0 && `: Optimize spends ${seconds} s on it`}</summary>
      <div class="fields">
        <label title="After the rules, MetaSchedule tries other schedules for the costliest kernels">
          Seconds
          <input
            size={6}
            placeholder="0"
            value={seconds}
            onInput={(event) => store.fillIn({ seconds: event.currentTarget.value })}
          />
        </label>
        <label title="A later tuning goes on from the records in it">
          Database folder
          <input
            size={30}
            placeholder="in your cache folder"
            value={database}
            onInput={(event) => store.fillIn({ database: event.currentTarget.value })}
          />
        </label>
        <button type="button" disabled={!!busy || !database.trim()} onClick={openFolder}>
          Show its trials
        </button>
      </div>
      <div class="plots">
        {kernels.value.map((kernel) => (
          <Trials
            key={kernel.name}
            kernel={kernel}
            chosen={shown?.kernel.name === kernel.name ? shown.trial : null}
            choose={(trial) => open(kernel, trial)}
          />
        ))}
      </div>
      {shown && (
        <div class="beside" key={`${shown.kernel.name} ${shown.trial}`} ref={reveal}>
          <Schedule title="Trial" kernel={shown.kernel} trial={shown.trial} lines={shown.own} mark="old" />
          <Schedule
            title="The best, trial"
            kernel={shown.kernel}
            trial={shown.kernel.best}
            lines={shown.best}
            mark="new"
          />
        </div>
      )}
    </details>
  );
}

function Schedule(props: {
  title: string;
  kernel: TunedKernel;
  trial: number;
  lines: ScheduleLine[];
  mark: string;
}) {
  const { title, kernel, trial, lines, mark } = props;
  return (
    <figure>
      <figcaption>
        <b>
          {title} {trial + 1}
        </b>{" "}
        {duration(kernel.times[trial] ?? 0)}
      </figcaption>
      <div class="code">
        {lines.map(({ text, differs }) => (
          <div class={`line ${differs ? mark : ""}`}>
            {differs ? "≠ " : "  "}
            <Highlighted line={text} quiet={true} />
          </div>
        ))}
      </div>
    </figure>
  );
}
