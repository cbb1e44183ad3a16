import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { duration, markDrawn, Prose } from "../format";
import { Sources } from "../panels/Inspector";
import { Origins } from "../panels/Origins";
import { QuietButton } from "../panels/QuietButton";
import { Unanswered } from "../panels/Unanswered";
import type { KernelCode, KernelSummary, Occupancy } from "../protocol";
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
  const wanted = store.place.value.kernel;
  const kernel = kernels?.find((each) => wanted === null || each.name === wanted);
  const run = store.overview.value?.runs.findLast((each) => each.branch_id === branch && each.own_kernels);
  const times = new Map(run?.kernels.map((each) => [each.name, each]));
  useEffect(() => void (kernels && markDrawn()), [kernels, store.index.value]);
  if (!kernels) return <Unanswered answer={answer} />;
  if (!kernels.length)
    return <p class="empty">This branch has no kernels. LegalizeOps makes them from operators.</p>;
  return (
    <div class="kernels">
      <select
        aria-label="Kernel"
        value={kernel?.name ?? ""}
        onChange={(event) => store.navigate({ kernel: event.currentTarget.value })}
      >
        {!kernel && (
          <option value="" disabled>
            Choose a kernel
          </option>
        )}
        {kernels.map(({ name, calls }) => {
          const time = times.get(name);
          return (
            <option
              value={name}
            >{`${name}  ·  ${calls} call${calls === 1 ? "" : "s"}${time?.median_us ? `  ·  ${duration(time.median_us)} on ${run?.device}` : ""}`}</option>
          );
        })}
      </select>
      {kernel ? (
        <KernelPage kernel={kernel} />
      ) : (
        <p class="empty" role="status">
          This branch does not end with a kernel named {wanted}.
        </p>
      )}
    </div>
  );
}

function KernelPage({ kernel }: { kernel: KernelSummary }) {
  const store = useStore();
  const tab = store.place.value.tab ?? "TIR";
  const asked = useSignal<string | null>(null);
  const [overview, branch] = [store.overview.value, store.here.value.branch];
  const key = `${branch} ${kernel.name}`;
  const canAsk = !!overview && (overview.can_run || !overview.connected);
  const isKept = kernel.code.length > 0;
  const wantsCode = canAsk && (tab === "PTX" || tab === "SASS" || (tab === "Source" && !isKept));
  useEffect(() => {
    if (wantsCode) asked.value = key;
  }, [wantsCode, key]);
  const generated =
    wantsCode || asked.value === key || overview?.connected === false
      ? store.slowAnswers.read("GenerateCode", { branch, kernel: kernel.name })
      : given([]);
  const codes = generated.value;
  const source = isKept ? given(kernel.code) : generated;

  const joined = (answer: Answer<KernelCode[]>, pick: (code: KernelCode) => string | null | undefined) =>
    next(answer, (all): Answer<string> => {
      const text = all.map(pick).filter(Boolean).join("\n\n");
      return text
        ? given(text)
        : { state: "failed", message: all[0]?.note ?? "There is none for this kernel." };
    });
  const script = (id: number) => store.answers.read("GetScript", { script: id });
  const isCuda = kernel.target === "cuda";
  const tabs: [string, unknown, (() => Answer<string>) | null][] = [
    [
      "TIR before scheduling",
      kernel.unscheduled !== null,
      () => script(kernel.unscheduled ?? kernel.scheduled),
    ],
    ["TIR", true, () => script(kernel.scheduled)],
    ["Source", canAsk || isKept, () => joined(source, (each) => each.code)],
    ["PTX", canAsk && isCuda, () => joined(generated, (each) => each.resources?.ptx)],
    ["SASS", canAsk && isCuda, () => joined(generated, (each) => each.resources?.sass)],
    ["Threads", canAsk && kernel.target !== "llvm", null],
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
              {(name === "Source" && source.value?.[0]?.language) || name}
            </button>
          ))}
        </div>
        {kernel.unscheduled !== null && store.branch.value?.can_edit && (
          <button type="button" disabled={!!store.busy.value} onClick={() => store.openSchedule(kernel.name)}>
            Step its schedule
          </button>
        )}
        {active.startsWith("TIR") && <QuietButton />}
        {active !== tab && <span class="quiet">{tab} is not available for this kernel.</span>}
      </div>
      {content && <Sources sources={kernel.sources} />}
      {content && kernel.more > 0 && <p class="quiet">and {kernel.more} more</p>}
      {content && <Origins rows={kernel.origins.slice(0, MOST_ORIGINS)} />}
      {content && kernel.origins.length > MOST_ORIGINS && <p class="quiet">and more of the model</p>}
      {content && kernel.launches.length > 0 && <Launches kernel={kernel} codes={codes ?? []} />}
      {content && canAsk && isCuda && kernel.launches.length > 0 && asked.value !== key && !codes?.length && (
        <p>
          <button type="button" class="link" onClick={() => (asked.value = key)}>
            Show its registers and occupancy
          </button>
        </p>
      )}
      {content &&
        asked.value === key &&
        generated.state === "failed" &&
        active !== "PTX" &&
        active !== "SASS" && <p class="refusal">{generated.message}</p>}
      {content &&
        codes?.map(({ note, is_refused }) =>
          is_refused ? (
            <p class="refusal" role="alert">
              <Prose text={note ?? ""} />
            </p>
          ) : (
            note && active.startsWith("TIR") && <p class="quiet">{note}</p>
          ),
        )}
      {!canAsk && (
        <p class="quiet">
          {isKept ? (isCuda ? "PTX, threads" : "Threads") : "Generated code, threads"} and editing need{" "}
          {overview?.restriction ? "the server's token." : "the live module, which this trace does not have."}
        </p>
      )}
      {active === "Source" && source.value?.[0]?.note && <p class="quiet">{source.value[0].note}</p>}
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

function occupancyText({ share, limits }: Occupancy): string {
  const limited = limits.length ? `, limited by ${limits.join(" and ")}` : "";
  return `${Math.round(share * 100)}%${limited}`;
}

function Launches({ kernel, codes }: { kernel: KernelSummary; codes: KernelCode[] }) {
  const measured = codes.some((each) => each.resources);
  const arch = codes.find((each) => each.resources?.occupancy)?.resources?.occupancy?.arch;
  return (
    <table class="data">
      <tr>
        {["launch", "grid", "block", ...(measured ? ["registers", "shared", "spills"] : [])].map((name) => (
          <th>{name}</th>
        ))}
        {arch && (
          <th title="The share of a multiprocessor's warps that can be in use at once">
            occupancy on {arch}
          </th>
        )}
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
            {used?.occupancy && (
              <td title={`Blocks on a multiprocessor at once: ${used.occupancy.blocks}`}>
                {occupancyText(used.occupancy)}
              </td>
            )}
          </tr>
        );
      })}
    </table>
  );
}
