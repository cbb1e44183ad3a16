import { batch, computed, signal } from "@preact/signals";
import type * as P from "../protocol";
import { type Answer, PENDING } from "./answers";
import type { Store } from "./store";

/** The selection inside a kernel. It goes by a row's label, and so holds from step to step. */
export class StatementSelection {
  private readonly chosen = signal<{ function: string; label: string } | null>(null);
  /** A line of one view's text. It may be one that has no row, or any of a row's. */
  private readonly pinned = signal<{ view: number; line: number } | null>(null);

  constructor(private readonly store: Store) {}

  readonly picture = computed((): Answer<P.Picture> => {
    const entry = this.store.entry.value;
    return entry?.kind === "tir" ? this.store.answers.read("GetPicture", { view: entry.view }) : PENDING;
  });

  readonly label = computed(() => {
    const chosen = this.chosen.value;
    return chosen && chosen.function === (this.store.entry.value?.name ?? chosen.function)
      ? chosen.label
      : null;
  });

  readonly line = computed(() => {
    const [pinned, label] = [this.pinned.value, this.label.value];
    if (pinned && pinned.view === this.store.entry.value?.view) return pinned.line;
    const row =
      label === null ? undefined : this.picture.value.value?.rows.find((each) => each.label === label);
    return row ? (row.lines[0] ?? null) : null;
  });

  choose(name: string, label: string | null): void {
    batch(() => {
      this.pinned.value = null;
      this.chosen.value = label === null ? null : { function: name, label };
    });
  }

  pin(line: number): void {
    const entry = this.store.entry.value;
    if (!entry) return;
    const row = this.picture.value.value?.rows.find((each) => each.lines.includes(line));
    batch(() => {
      this.choose(entry.name, row ? row.label : null);
      this.pinned.value = { view: entry.view, line };
    });
  }
}
