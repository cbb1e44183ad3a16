import { batch, computed, effect, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Host } from "../hosts/host";
import type * as P from "../protocol";
import { START } from "./address";
import { type Answer, Answers, ask, given, type Kind, next, PENDING, type Reply, refusalOf } from "./answers";
import { StepCounts } from "./counts";
import { Drafts } from "./drafts";
import { functionToShow } from "./following";
import { Selection } from "./selection";
import { StatementSelection } from "./statements";

type Place = Omit<P.Location, "selection" | "origin">;
export type RunForm = Omit<P.RunStep, "kind" | "branch" | "step" | "inputs"> & {
  address: string;
  /** The name of the inputs' file, whose bytes are a draft of their own. */
  file: string | null;
  /** How long Optimize tunes, and where it keeps the records. */
  seconds: string;
  database: string;
};

export type SideTab = "changes" | "value" | "findings" | "lens";
type DialogName = "tree" | "passes" | "branch" | "python" | "compare" | "share" | "keys";

const EMPTY_FORM: RunForm = {
  device: "auto",
  address: "",
  function: "",
  dims: {},
  file: null,
  compare: true,
  values: false,
  roofline: false,
  cuda_graph: false,
  driver: "",
  seconds: "",
  database: "",
};

/** Their replies say which step to go to. */
const EDITS: Kind[] = [
  "ApplyPasses",
  "Rebuild",
  "Undo",
  "Redo",
  "RenameBranch",
  "DeleteBranch",
  "OpenSchedule",
  "EditKernel",
  "OptimizeBranch",
  "DriftBranch",
];
const OF_A_FUNCTION: P.Mode[] = ["graph", "text", "types"];
/** The Overview shows none of these, so setting one leads to the graph. */
const IN_THE_GRAPH = ["step", "function", "selection", "lens"];
const NOTHING = given(null);
const UNDONE = "That step is no longer in this trace, since its pass was undone. This is the input.";
const UNREACHABLE = "That step is not in this trace. A link does not hold passes that were applied later.";

/** One open trace: where the user is in it, and what Python has said of it. */
export class Store {
  readonly answers = new Answers((kind, fields) => ask(this.host, kind, fields));
  /** Answers that take long enough to show progress. */
  readonly slowAnswers = new Answers((kind, fields) => this.run(kind, fields));
  readonly selection: Selection = new Selection(this);
  readonly statements: StatementSelection = new StatementSelection(this);
  readonly counts: StepCounts = new StepCounts(this);
  readonly overview = signal<P.Overview | null>(null);
  /** As it was asked for, which may be ahead of an overview that is still on its way. */
  readonly place = signal<Place>(START);
  readonly problem = signal<string | null>(null);
  readonly notice = signal<string | null>(null);
  readonly lost = signal<string | null>(null);
  readonly busy = signal<string | null>(null);
  /** The step that was last painted. */
  readonly drawn = signal(-1);
  readonly raw = signal(false);
  readonly callers = signal<string[]>([]);
  readonly dialog = signal<DialogName | null>(null);
  readonly sideTab = signal<SideTab>("changes");
  readonly isSideOpen = signal(false);
  /** The place in the function's bar for the view's own buttons. */
  readonly tools = signal<HTMLElement | null>(null);
  /** Why the Run tab's last request was refused. */
  readonly refusal = signal("");
  readonly query = signal("");
  readonly focused = signal(false);
  readonly toggled = signal<ReadonlySet<number>>(new Set());
  /** Whether kernels are shown without the `T.int64(…)` around their numbers. */
  readonly quiet = signal(false);
  readonly drafts = new Drafts({ ask: (request) => this.host.ask(request), cancel: () => {} });
  readonly runForm = computed(
    (): RunForm => ({ ...EMPTY_FORM, ...JSON.parse(this.drafts.get("run form") ?? "{}") }),
  );
  /** The other values that the selection's kernel computes, after a link from that kernel. */
  readonly companions = signal<{ anchor: unknown; step: number; variables: number[] } | null>(null);
  /** Runs in a report, which has no Python to keep them. */
  readonly offlineRuns = signal<P.RunReport[]>([]);
  private moved = false;
  private cancelled = false;
  private commands = 0;

  readonly branch = computed(
    () => this.named(this.place.value.branch) ?? this.named(this.overview.value?.current),
  );
  readonly steps = computed(() => this.branch.value?.steps ?? []);
  readonly index = computed(() => Math.max(0, Math.min(this.place.value.step, this.steps.value.length - 1)));
  readonly step = computed(() => this.steps.value[this.index.value]);
  readonly mode = computed(() => this.place.value.mode);
  readonly showsFunction = computed(() => OF_A_FUNCTION.includes(this.mode.value));
  readonly lens = computed(() => this.place.value.lens);
  /** The latest run of the branch on show or, if it has none, of any. */
  readonly lastRun = computed(() => {
    const runs = [...(this.overview.value?.runs ?? []), ...this.offlineRuns.value];
    return runs.findLast((run) => run.branch_id === this.branch.value?.id) ?? runs.at(-1);
  });
  /** A lens that shows a run is offered once there has been one. */
  readonly lenses = computed(() =>
    (this.overview.value?.lenses ?? []).filter(
      ({ name, needs_run }) => !needs_run || this.lastRun.value?.lenses.includes(name),
    ),
  );
  /** What a request says to name the step on show. */
  readonly here = computed(() => ({ branch: this.branch.value?.id ?? -1, step: this.index.value }));

  readonly base = computed(() => {
    const base = this.place.value.base;
    const branch = this.named(base?.branch);
    return base && branch?.steps[base.step] ? { branch, step: base.step } : null;
  });

  /** The step that left what this one is compared with, if the two are to stand side by side. */
  readonly earlier = computed(() => {
    const [branch, step, index] = [this.branch.value, this.step.value, this.index.value];
    if (!this.place.value.beside || !branch || !step) return null;
    const at = branch.steps.findLastIndex(
      (each, at) => at < index && !each.pipeline && each.after === step.before,
    );
    return this.base.value ?? (at < 0 ? null : { branch, step: at });
  });

  /** What takes longer than the picture is asked for only once that has been painted. */
  readonly isPainted = computed(() => !this.showsFunction.value || this.drawn.value === this.index.value);

  readonly changes = computed((): Answer<P.StepChanges> => {
    const [here, base] = [this.here.value, this.base.value];
    if (!this.step.value) return PENDING;
    if (!base) return this.answers.read("GetStep", here);
    return this.answers.read("CompareSteps", { ...here, base_branch: base.branch.id, base_step: base.step });
  });

  readonly entry = computed((): P.FunctionSummary | undefined => {
    const changes = this.changes.value.value;
    const selected = this.selection.found.value?.function ?? null;
    return changes && functionToShow(changes, this.place.value.function, selected);
  });

  /** The function on show as it was at the `earlier` step, or null if it was not there. */
  readonly earlierEntry = computed((): Answer<P.FunctionSummary | null> => {
    const [earlier, entry] = [this.earlier.value, this.entry.value];
    if (!earlier || !entry) return next(this.changes.value, () => NOTHING);
    return next(
      this.answers.read("GetStep", { branch: earlier.branch.id, step: earlier.step }),
      ({ functions }) => {
        const named = (name: string | null) =>
          functions.find((each) => each.name === name && each.status !== "removed");
        return given(named(entry.name) ?? named(entry.split_from) ?? null);
      },
    );
  });

  readonly isRaw = computed(() => {
    const view = this.entry.value?.view;
    return (
      this.raw.value &&
      this.entry.value?.kind !== "tir" &&
      view !== undefined &&
      !!this.answers.read("GetGraph", { view, raw: false }).value?.folded
    );
  });

  /** What the lens says, or null where it has nothing to read. */
  readonly reading = computed((): Answer<P.Reading | null> => {
    const [lens, step, entry, run] = [this.lens.value, this.step.value, this.entry.value, this.lastRun.value];
    if (lens && this.changes.value.state !== "given") return this.changes.value;
    const needsRun = this.overview.value?.lenses.find(({ name }) => name === lens)?.needs_run;
    if (lens && !needsRun && entry?.kind === "tir")
      return this.answers.read("GetKernelReading", { script: entry.script, lens });
    if (!lens || !step || entry?.kind !== "relax" || entry.status === "removed") return NOTHING;
    if (needsRun && !run) return NOTHING;
    const where = { branch: this.here.value.branch, step: step.lens_step, function: entry.name };
    return this.answers.read("GetReading", { ...where, lens, run: needsRun && run ? run.id : null });
  });

  readonly location = computed((): P.Location => ({ ...this.place.value, ...this.selection.link.value }));

  constructor(readonly host: Host) {}

  /** Returns a function that stops it. */
  start(): () => void {
    this.host.subscribe({
      moved: (patch) => {
        const leaves = this.mode.value === "overview" && IN_THE_GRAPH.some((name) => name in patch);
        this.adopt(leaves ? { mode: "graph", ...patch } : patch);
      },
      stale: () => this.reload(),
      lost: (why) => (this.lost.value = why),
    });
    this.adopt({ ...START, ...this.host.opening });
    this.reload().then(async (reached) => {
      if (!reached) this.problem.value ??= UNREACHABLE;
      // A model whose import failed opens at the node that failed, unless the address leads elsewhere.
      const [{ step, mode, selection }, branch] = [this.location.value, this.branch.value];
      const fault = branch?.failure != null && branch.check?.at;
      if (fault && !step && !selection && ["overview", "graph"].includes(mode)) this.adopt(fault);
      if (!this.overview.value?.can_run) return;
      const drafts = this.drafts.load().catch(() => {});
      if (this.overview.value.is_busy) await this.command("FollowJobs", {});
      await drafts;
    });
    const publish = () => {
      const location = this.location.value;
      if (!this.overview.value || this.lost.value) return;
      this.host.publish(location, this.moved, this.step.value?.key ?? 0);
      this.moved = false;
    };
    const stops = [...this.selection.follow(), this.counts.follow(), effect(publish)];
    return () => stops.map((stop) => stop());
  }

  /** The user goes somewhere. */
  navigate(patch: Partial<Place>): void {
    const place = { ...this.place.value, ...patch };
    if (JSON.stringify(place) === JSON.stringify(this.place.value)) return;
    this.moved = true;
    batch(() => {
      if (patch.lens && patch.lens !== this.lens.value) this.showSide("lens");
      this.place.value = place;
    });
  }

  showSide(tab: SideTab): void {
    batch(() => {
      this.sideTab.value = tab;
      this.isSideOpen.value = true;
    });
  }

  /** Does something for a click in the side panel, which stays on its tab so that the next row is at hand. */
  fromSide(act: () => void): void {
    const tab = this.sideTab.value;
    batch(() => {
      act();
      this.sideTab.value = tab;
    });
  }

  /**
   * The Overview and the Kernels view are of the whole branch, so a step is shown in the graph. The later
   * steps of a scrub are `isPassing`, and share its one entry in the browser's history.
   */
  go(step: number, isPassing = false): void {
    const views: Partial<Record<P.Mode, Partial<Place>>> = {
      overview: { mode: "graph" },
      kernels: { mode: "graph", function: this.place.value.kernel },
    };
    batch(() => {
      this.navigate({
        step: Math.max(0, Math.min(step, this.steps.value.length - 1)),
        ...views[this.mode.value],
      });
      if (isPassing) this.moved = false;
    });
  }

  fillIn(patch: Partial<RunForm>): void {
    this.drafts.set("run form", JSON.stringify({ ...this.runForm.value, ...patch }));
  }

  /** The browser's history leads here. The pass that had `stepKey` may since have been undone. */
  goBack(location: P.Location, stepKey: number | undefined): void {
    const step = this.named(location.branch || this.overview.value?.current)?.steps[location.step];
    const isGone = !!this.overview.value && (!step || (stepKey !== undefined && step.key !== stepKey));
    this.problem.value = isGone ? UNDONE : null;
    this.adopt(isGone ? { ...START, branch: this.branch.value?.name ?? "", mode: location.mode } : location);
  }

  /** The host says where to be. */
  adopt({ selection, origin, ...patch }: Partial<P.Location>): void {
    batch(() => {
      if (selection && selection !== this.location.value.selection) this.showSide("value");
      if (patch.lens && patch.lens !== this.lens.value) this.showSide("lens");
      this.place.value = { ...this.place.value, ...patch };
      if ("function" in patch) this.callers.value = [];
      if (selection !== undefined) this.selection.want(selection, origin ?? null, this.place.value.step);
    });
  }

  visit(location: P.Location): void {
    this.moved = true;
    this.adopt(location);
  }

  select(variable: number | null, name = this.entry.value?.name, reveal = false): void {
    const [step, module] = [this.index.value, this.step.value?.after];
    batch(() => {
      this.statements.choose("", null);
      if (name !== undefined && name !== this.place.value.function) {
        const [callers, wasMoved, same] = [this.callers.value, this.moved, name === this.entry.value?.name];
        this.navigate({ function: name === this.changes.value.value?.usual ? null : name });
        [this.callers.value, this.moved] = same ? [callers, wasMoved] : [[], true];
      }
      // In a kernel, a line stands where a variable would.
      const inKernel = this.entry.value?.kind === "tir" && name === this.entry.value.name;
      if (inKernel && variable !== null) this.statements.pin(variable);
      const valid = !inKernel && variable !== null && name !== undefined && module !== undefined;
      this.selection.set(valid ? { step, module, function: name, variable } : null, reveal);
      if (valid) this.showSide("value");
      else this.focused.value = false;
    });
  }

  open(name: string, callers: string[] = []): void {
    const changes = this.changes.value.value;
    const unasked = changes && functionToShow(changes, null, this.selection.found.value?.function ?? null);
    batch(() => {
      this.navigate({ function: name === unasked?.name && name === changes?.usual ? null : name });
      this.callers.value = callers;
    });
  }

  /** Shows a binding, of this branch or of the one that is named. */
  point(
    { step, function: name, variable, variables }: P.Pointer & { variables?: number[] },
    branch = this.place.value.branch,
  ): void {
    const mode = this.showsFunction.value ? this.mode.value : "graph";
    batch(() => {
      this.showSide("value");
      this.navigate({ branch, step, mode, base: null, function: null });
      this.callers.value = [];
      this.selection.set({ step, module: this.step.value?.after ?? -1, function: name, variable }, true);
      this.companions.value = variables ? { anchor: this.selection.anchor.value, step, variables } : null;
    });
  }

  async openSchedule(kernel: string): Promise<void> {
    if (!(await this.command("OpenSchedule", { branch: this.here.value.branch, kernel }))) return;
    this.selection.set(null);
    this.adopt({ mode: this.mode.value === "text" ? "text" : "graph", function: null, kernel });
  }

  /** Runs a long request with progress shown, and then looks at the trace again. Null if it was refused. */
  async command<K extends Kind>(
    kind: K,
    fields: P.Requests[K],
    onRefusal: (message: string, line: number | null) => unknown = (message) =>
      (this.problem.value = message),
  ): Promise<Reply<K> | null> {
    this.problem.value = null;
    try {
      const reply = await this.run(kind, fields);
      await this.reload(EDITS.includes(kind) ? (reply as P.BranchStep) : undefined);
      return reply;
    } catch (error) {
      onRefusal(refusalOf(error).message, refusalOf(error).line);
      return null;
    }
  }

  /** Work of the viewer's own, shown as a command is. `say` tells of progress, and throws after a cancel. */
  async working(work: (say: (text: string) => void) => Promise<unknown>): Promise<void> {
    this.cancelled = false;
    try {
      await this.busyWith(() =>
        work((text) => {
          if (this.cancelled) throw new Error("Cancelled.");
          this.busy.value = text;
        }),
      );
    } finally {
      await this.reload();
    }
  }

  cancel(): void {
    this.cancelled = true;
    this.host.cancel();
  }

  retry(): void {
    this.answers.retry();
    this.slowAnswers.retry();
  }

  private run<K extends Kind>(kind: K, fields: P.Requests[K]): Promise<Reply<K>> {
    return this.busyWith(() => ask(this.host, kind, fields, (text) => (this.busy.value = text)));
  }

  private async busyWith<T>(work: () => Promise<T>): Promise<T> {
    this.commands++;
    this.busy.value ??= "Starting";
    try {
      return await work();
    } finally {
      if (!--this.commands) this.busy.value = null;
    }
  }

  /** Says whether the place that was asked for is in the trace. */
  private async reload(to?: P.BranchStep): Promise<boolean> {
    const overview = await ask(this.host, "GetOverview", {}).catch((error) => {
      if (!this.lost.value) this.problem.value = refusalOf(error).message;
    });
    if (!overview) return true;
    return batch(() => {
      this.overview.value = overview;
      if (to) this.navigate({ ...to, base: null });
      const [asked, branch, step] = [this.place.value, this.branch.value?.name ?? "", this.index.value];
      const reached = step === asked.step && [branch, ""].includes(asked.branch);
      this.place.value = { ...asked, branch, step, base: this.base.value && asked.base };
      if (!reached && this.selection.wanted.value) this.selection.set(null);
      return reached;
    });
  }

  private named(name: string | undefined): P.BranchSummary | undefined {
    return this.overview.value?.branches.find((each) => each.name === name);
  }
}

export const StoreContext = createContext<Store>(null as never);

export function useStore(): Store {
  return useContext(StoreContext);
}
