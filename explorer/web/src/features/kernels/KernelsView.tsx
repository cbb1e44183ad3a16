import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { type Answer, given, next } from "../../core/answers";
import { useLeftPicture } from "../../core/leaving";
import { useStore } from "../../core/store";
import type { KernelCode, KernelSummary, Occupancy } from "../../protocol";
import { CodeBlock } from "../../ui/CodeBlock";
import { markDrawn, Prose, Term } from "../../ui/format";
import { TERMS } from "../../ui/glossary";
import { Origins, Sources } from "../../ui/Origins";
import { QuietButton } from "../../ui/QuietButton";
import { SvgButton } from "../../ui/svg";
import { Unanswered } from "../../ui/Unanswered";
import { Edit } from "./Edit";
import { KernelList, useTimed } from "./KernelList";
import { Picture } from "./Picture";
import { pictureSvg } from "./pictureSvg";
import { Threads } from "./Threads";

const LONGEST_NAME = 32;
const MOST_ORIGINS = 3;
const HINTS: Record<string, string> = {
  Picture: "Its loops, beside the buffers that they read and write",
  Source: "The code that TVM generates for the device",
  "TIR before scheduling": "The plain loops that define it",
  Threads: "Which thread touches which element, on the simulator",
  Edit: "Change its schedule or its TIR, and try that against the original",
};

export function KernelsView() {
  const store = useStore();
  const branch = store.here.value.branch;
  const answer = store.answers.read("GetKernels", { branch });
  const kernels = answer.value;
  const wanted = store.place.value.kernel;
  const kernel = useTimed(kernels ?? []).sorted.find((each) => wanted === null || each.name === wanted);
  useEffect(() => void (kernels && markDrawn()), [kernels, store.index.value]);
  if (!kernels) return <Unanswered answer={answer} />;
  if (!kernels.length)
    return <p class="empty">This branch has no kernels. LegalizeOps makes them from operators.</p>;
  return (
    <div class="kernels">
      <KernelList kernels={kernels} chosen={kernel?.name} />
      <div class="kernel">
        {kernel ? (
          <KernelPage kernel={kernel} />
        ) : (
          <p class="empty" role="status">
            This branch does not end with a kernel named {wanted}.
          </p>
        )}
      </div>
    </div>
  );
}

function KernelPage({ kernel }: { kernel: KernelSummary }) {
  const store = useStore();
  const tab = store.place.value.tab ?? "Picture";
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
    ["Picture", true, null],
    ["Source", canAsk || isKept, () => joined(source, (each) => each.code)],
    [
      "TIR before scheduling",
      kernel.unscheduled !== null,
      () => script(kernel.unscheduled ?? kernel.scheduled),
    ],
    ["TIR", true, () => script(kernel.scheduled)],
    ["PTX", canAsk && isCuda, () => joined(generated, (each) => each.resources?.ptx)],
    ["SASS", canAsk && isCuda, () => joined(generated, (each) => each.resources?.sass)],
    ["Threads", canAsk && kernel.target !== "llvm", null],
    ["Edit", store.branch.value?.can_edit, null],
  ];
  const offered = tabs.filter(([, enabled]) => enabled);
  const [active, , content] = offered.find(([name]) => name === tab) ?? (tabs[0] as (typeof tabs)[number]);
  const picture =
    active === "Picture" ? store.answers.read("GetKernelPicture", { script: kernel.scheduled }) : null;
  const draw = picture?.value ? () => pictureSvg(picture.value, kernel.name) : null;
  useLeftPicture(`The kernel ${kernel.name}`, draw, [picture]);
  const describes = !!(content || picture);
  return (
    <>
      <div class="switches">
        <div class="joined" role="tablist" aria-label="Forms of the kernel">
          {offered.map(([name]) => (
            <button
              type="button"
              role="tab"
              title={HINTS[name] ?? TERMS[name]}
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
        {picture && <SvgButton name={kernel.name} draw={draw} />}
        {active !== tab && <span class="quiet">{tab} is not available for this kernel.</span>}
      </div>
      {describes && kernel.sources.length > 0 && (
        <div class="switches">
          <span class="quiet">It computes</span>
          <Sources sources={kernel.sources} more={kernel.more} />
        </div>
      )}
      {describes && <Origins rows={kernel.origins.slice(0, MOST_ORIGINS)} />}
      {describes && kernel.origins.length > MOST_ORIGINS && (
        <p class="quiet">It also serves other parts of the model.</p>
      )}
      {describes && kernel.launches.length > 0 && <Launches kernel={kernel} codes={codes ?? []} />}
      {describes &&
        canAsk &&
        isCuda &&
        kernel.launches.length > 0 &&
        asked.value !== key &&
        !codes?.length && (
          <p>
            <button type="button" class="link" onClick={() => (asked.value = key)}>
              Show its registers and occupancy
            </button>
          </p>
        )}
      {describes &&
        asked.value === key &&
        generated.state === "failed" &&
        active !== "PTX" &&
        active !== "SASS" && <p class="refusal">{generated.message}</p>}
      {describes &&
        codes?.map(({ note, is_refused }) =>
          is_refused ? (
            <p class="refusal" role="alert">
              <Prose text={note ?? ""} />
            </p>
          ) : (
            note && (picture || active.startsWith("TIR")) && <p class="quiet">{note}</p>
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
      {picture && (
        <div class="view">
          {picture.value && <Picture key={key} picture={picture.value} chosen={null} onChoose={() => {}} />}
          {picture.value?.rows.length === 0 && (
            <p class="empty">This kernel could not be drawn. Its TIR shows it.</p>
          )}
          <Unanswered answer={picture} />
        </div>
      )}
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
        {[
          "launch",
          "grid of blocks",
          "threads in a block",
          ...(measured ? ["registers", "shared memory", "spills"] : []),
        ].map((name) => (
          <th>
            <Prose text={name} />
          </th>
        ))}
        {arch && (
          <th>
            <Term of="occupancy" /> on {arch}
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
