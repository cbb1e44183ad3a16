import { effect, signal } from "@preact/signals";
import type { Counts } from "../protocol";
import type { Store } from "./store";
import { type TreeRow, visibleRows } from "./tree";

const FIRST_COUNT_AFTER = 400;

/** A pass that changed nothing has nothing to count, and an open pipeline is counted through its passes. */
export const isCounted = ({ index, step, open }: TreeRow) =>
  !open && (!index || step.changed || !!step.error);

/** How much each pass changed. It is worked out in the pauses, while the user reads. */
export class StepCounts {
  private readonly known = signal<Record<string, Counts>>({});

  constructor(private readonly store: Store) {}

  of(step: number): Counts | undefined {
    return this.known.value[`${this.store.here.value.branch} ${step}`];
  }

  /** Returns a function that stops it. */
  follow(): () => void {
    const { answers } = this.store;
    return effect(() => {
      const { branch, step: current } = this.store.here.value;
      const rows = visibleRows(this.store.steps.value, this.store.toggled.value, current);
      const pause = this.store.mode.value === "overview" ? 0 : FIRST_COUNT_AFTER;
      answers.retries.value;
      let stopped = false;
      // One at a time, so that a request for what is on screen never waits behind many of these.
      const timer = setTimeout(async () => {
        for (const { index: step } of rows.filter(isCounted)) {
          const key = `${branch} ${step}`;
          if (stopped || key in this.known.value) continue;
          // A count that fails is left out. Going to its step says why.
          const found = await answers.fetch("GetCounts", { branch, step }).catch(() => null);
          if (found) this.known.value = { ...this.known.value, [key]: found };
        }
      }, pause);
      return () => {
        stopped = true;
        clearTimeout(timer);
      };
    });
  }
}
