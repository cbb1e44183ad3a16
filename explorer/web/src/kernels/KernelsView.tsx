import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { duration, markDrawn } from "../format";
import { Sources } from "../panels/Inspector";
import { Origins } from "../panels/Origins";
import { QuietButton } from "../panels/QuietButton";
import { Unanswered } from "../panels/Unanswered";
import type { KernelCode, KernelSummary } from "../protocol";
import { type Answer, given, next } from "../state/answers";
import { useStore } from "../state/store";
import { CodeBlock } from "../views/CodeBlock";
import { Edit } from "./Edit";
import { Threads } from "./Threads";

const LONGEST_NAME = 32;
const MOST_ORIGINS = 3;

export function KernelsView() {
  const store = useStore();
  const branch = store.here.value.branch;
  const answer = store.answers.read("GetKernels", { branch });
  const kernels = answer.value;
  const kernel = kernels?.find((each) => each.name === store.place.value.kernel) ?? kernels?.[0];
  const run = store.overview.value?.runs.findLast((each) => each.branch_id === branch && each.own_kernels);
  const times = new Map(run?.kernels.map((each) => [each.name, each]));
  useEffect(() => void (kernels && markDrawn()), [kernels, store.index.value]);
  if (!kernels) return <Unanswered answer={answer} />;
  if (!kernel) return <p class="empty">This branch has no kernels. LegalizeOps makes them from operators.</p>;
  return (
    <div class="kernels">
      <select
        aria-label="Kernel"
        value={kernel.name}
        onChange={(event) => store.navigate({ kernel: event.currentTarget.value })}
      >
        {kernels.map(({ name, calls }) => {
          const time = times.get(name);
          return (
            <option
              value={name}
            >{`${name}  ·  ${calls} call${calls === 1 ? "" : "s"}${time?.median_us ? `  ·  ${duration(time.median_us)} on ${run?.device}` : ""}`}</option>
          );
        })}
      </select>
      <KernelPage kernel={kernel} />
    </div>
  );
}

function KernelPage({ kernel }: { kernel: KernelSummary }) {
  const store = useStore();
  const tab = store.place.value.tab ?? "TIR";
  const asked = useSignal<string | null>(null);
  const [overview, branch] = [store.overview.value, store.here.value.branch];
  const key = `${branch} ${kernel.name}`;
  const wantsCode = !!overview?.can_run && ["Source", "PTX", "SASS"].includes(tab);
  useEffect(() => {
    if (wantsCode) asked.value = key;
  }, [wantsCode, key]);
  const generated =
    wantsCode || asked.value === key
      ? store.slowAnswers.read("GenerateCode", { branch, kernel: kernel.name })
      : given([]);
  const codes = generated.value;

  const joined = (pick: (code: KernelCode) => string | null | undefined) =>
    next(generated, (all) =>
      given(all.map(pick).filter(Boolean).join("\n\n") || "There is none for this kernel."),
    );
  const script = (id: number) => store.answers.read("GetScript", { script: id });
  const isCuda = kernel.target === "cuda";
  const tabs: [string, unknown, (() => Answer<string>) | null][] = [
    [
      "TIR before scheduling",
      kernel.unscheduled !== null,
      () => script(kernel.unscheduled ?? kernel.scheduled),
    ],
    ["TIR", true, () => script(kernel.scheduled)],
    ["Source", overview?.can_run, () => joined((each) => each.code)],
    ["PTX", overview?.can_run && isCuda, () => joined((each) => each.resources?.ptx)],
    ["SASS", overview?.can_run && isCuda, () => joined((each) => each.resources?.sass)],
    ["Threads", overview?.can_run && kernel.target !== "llvm", null],
    ["Edit", store.branch.value?.can_edit, null],
  ];
  const offered = tabs.filter(([, enabled]) => enabled);
  const [active, , content] = offered.find(([name]) => name === tab) ?? (tabs[1] as (typeof tabs)[number]);
  return (
    <>
      <div class="switches">
        <div class="joined" role="tablist">
          {offered.map(([name]) => (
            <button
              type="button"
              role="tab"
              aria-selected={name === active}
              onClick={() => store.navigate({ kernel: kernel.name, tab: name })}
            >
              {name === "Source" && codes?.[0] ? codes[0].language : name}
            </button>
          ))}
        </div>
        {kernel.unscheduled !== null && store.branch.value?.can_edit && (
          <button type="button" disabled={!!store.busy.value} onClick={() => store.openSchedule(kernel.name)}>
            Step its schedule
          </button>
        )}
        {active.startsWith("TIR") && <QuietButton />}
        {store.step.value?.caption && <span class="quiet">This is after the last primitive.</span>}
      </div>
      {content && <Sources sources={kernel.sources} />}
      {content && kernel.more > 0 && <p class="quiet">and {kernel.more} more</p>}
      {content && <Origins rows={kernel.origins.slice(0, MOST_ORIGINS)} />}
      {content && kernel.origins.length > MOST_ORIGINS && <p class="quiet">and more of the model</p>}
      {content && kernel.launches.length > 0 && <Launches kernel={kernel} codes={codes ?? []} />}
      {!overview?.can_run && (
        <p class="quiet">
          {overview?.restriction
            ? "Generated code, threads and editing need the server's token."
            : "Generated code, threads and editing need the live module, which this trace does not have."}
        </p>
      )}
      {wantsCode && codes?.[0]?.note && <p class="quiet">{codes[0].note}</p>}
      {active === "Threads" && <Threads key={key} kernel={kernel.name} />}
      {active === "Edit" && <Edit kernel={kernel.name} />}
      {content && (
        <div class="view">
          <CodeBlock
            key={key + active}
            code={content().value ?? ""}
            python={active.startsWith("TIR")}
            quiet={store.quiet.value}
          />
          <Unanswered answer={content()} />
        </div>
      )}
    </>
  );
}

function Launches({ kernel, codes }: { kernel: KernelSummary; codes: KernelCode[] }) {
  const measured = codes.some((each) => each.resources);
  return (
    <table class="data">
      <tr>
        {["launch", "grid", "block", ...(measured ? ["registers", "shared", "spills"] : [])].map((name) => (
          <th>{name}</th>
        ))}
      </tr>
      {kernel.launches.map(({ name, grid, block }) => {
        const used = codes.find((each) => each.name === name)?.resources;
        const cells = [
          kernel.name.length > LONGEST_NAME ? name.replace(kernel.name, "…") : name,
          grid.join(", "),
          block.join(", "),
        ];
        return (
          <tr>
            {[
              ...cells,
              ...(used ? [used.registers, `${used.shared_bytes} B`, `${used.spill_bytes} B`] : []),
            ].map((cell) => (
              <td>
                <code>{cell}</code>
              </td>
            ))}
          </tr>
        );
      })}
    </table>
  );
}
