import { batch, computed, effect, signal, untracked } from "@preact/signals";
import type * as P from "../protocol";
import { type Answer, given, next } from "./answers";
import { type Anchor, carryOver, functionToShow, locate } from "./following";
import type { Store } from "./store";

/** A binding as a link names it. */
interface Labelled {
  label: string;
  step: number;
  function: string | null;
}

/** The selected value, which all the views share, followed from step to step. */
export class Selection {
  readonly anchor = signal<Anchor | null>(null);
  /** Counts requests to bring the selection into view. */
  readonly reveals = signal(0);
  /** Named by a link or by Python, and not yet looked up. */
  readonly wanted = signal<Labelled | null>(null);
  /** What it was called where it was chosen. Once it is fused, the value on show has another name. */
  readonly firstName = signal<string | null>(null);
  private readonly lastSeen = signal<Labelled | null>(null);
  private lastHistory: P.ValueHistory | undefined;

  constructor(private readonly store: Store) {}

  readonly history = computed(() => {
    const [anchor, branch] = [this.anchor.value, this.store.branch.value];
    if (!anchor || branch?.steps[anchor.step]?.after !== anchor.module) return null;
    const { step, ...binding } = anchor;
    return this.store.answers.read("GetHistory", { branch: branch.id, ...binding });
  });

  readonly found = computed(() => {
    const anchor = this.anchor.value;
    return anchor && locate(anchor, this.store.index.value, this.history.value?.value);
  });

  /** The selected variable, if the function on show has it. */
  readonly variable = computed(() => {
    const [found, shown] = [this.found.value, this.store.entry.value?.name];
    if (!found || shown === undefined) return null;
    if (found.function === shown) return found.variable;
    return this.history.value?.value?.inside.find(([name]) => name === shown)?.[1] ?? null;
  });

  /** The piece of the graph that holds the selection, or null if none does. */
  readonly piece = computed((): Answer<P.GraphPiece | null> => {
    const { answers, changes, entry, isRaw } = this.store;
    const [view, raw, variable] = [entry.value?.view, isRaw.value, this.variable.value];
    if (view === undefined || variable === null || entry.value?.kind === "tir")
      return next(changes.value, () => given(null));
    return next(answers.read("GetHomes", { view, raw }), (homes): Answer<P.GraphPiece | null> => {
      const piece = homes.findIndex((variables) => variables.includes(variable));
      return piece < 0 ? given(null) : answers.read("GetPiece", { view, raw, piece });
    });
  });

  /** Null once it is established that the selection is not drawn here. */
  readonly detail = computed(() =>
    next(this.piece.value, (piece): Answer<P.Detail | null> => {
      const detail = piece?.details.find((each) => each.id === this.variable.value);
      return detail ? given(detail) : next(this.history.value ?? given(null), () => given(null));
    }),
  );

  /** Its part of the location. */
  readonly link = computed((): Pick<P.Location, "selection" | "origin"> => {
    const named = this.wanted.value ?? this.lastSeen.value;
    const { index, changes, place } = this.store;
    if (!named) return { selection: this.store.statements.label.value, origin: null };
    const plain = place.value.function ?? changes.value.value?.usual;
    const isHere = named.function === null || (named.step === index.value && named.function === plain);
    return {
      selection: named.label,
      origin: isHere ? null : { function: named.function as string, step: named.step },
    };
  });

  set(anchor: Anchor | null, reveal = false): void {
    batch(() => {
      this.wanted.value = this.lastSeen.value = this.firstName.value = null;
      this.lastHistory = undefined;
      this.anchor.value = anchor;
      if (reveal) this.reveals.value++;
    });
  }

  want(label: string | null, origin: P.FunctionStep | null, step: number): void {
    batch(() => {
      this.set(null);
      this.store.statements.choose("", null);
      if (label !== null) this.wanted.value = { label, step, function: null, ...origin };
    });
  }

  /** Returns functions that stop it. */
  follow(): (() => void)[] {
    return [() => this.lookUp(), () => this.changeBranch(), () => this.remember()].map((each) =>
      effect(each),
    );
  }

  private lookUp(): void {
    const { answers, branch, changes, index, place, problem } = this.store;
    const wanted = this.wanted.value;
    const step = wanted && branch.value?.steps[wanted.step];
    if (!wanted || !branch.value || !step) return;
    const there =
      wanted.step === index.value
        ? changes.value
        : answers.read("GetStep", { branch: branch.value.id, step: wanted.step });
    const entry = there.value && functionToShow(there.value, wanted.function ?? place.value.function, null);
    if (entry?.kind === "tir") {
      untracked(() => {
        this.store.statements.choose(entry.name, wanted.label);
        this.set(null);
      });
      return;
    }
    const rows = entry && answers.read("GetIndex", { view: entry.view, raw: false }).value;
    if (!entry || !rows) return;
    const found = rows.flatMap((row) => row.members).find(([, label]) => label === wanted.label);
    untracked(() => {
      this.set(
        found ? { step: wanted.step, module: step.after, function: entry.name, variable: found[0] } : null,
        true,
      );
      if (found) this.lastSeen.value = { ...wanted, function: entry.name };
      else problem.value = `There is no binding named ${wanted.label} in ${entry.name} at ${step.name}.`;
    });
  }

  private changeBranch(): void {
    const [anchor, history, steps] = [this.anchor.value, this.history.value, this.store.steps.value];
    if (history) this.lastHistory = history.value ?? this.lastHistory;
    else if (anchor) untracked(() => this.set(carryOver(this.lastHistory, steps)));
  }

  private remember(): void {
    const [detail, entry] = [this.detail.value.value, this.store.entry.value];
    if (detail && this.store.index.value === this.anchor.value?.step)
      this.firstName.value = detail.known_as ?? detail.name;
    if (detail && entry)
      this.lastSeen.value = {
        label: detail.label ?? detail.name,
        step: this.store.index.value,
        function: entry.name,
      };
  }
}
