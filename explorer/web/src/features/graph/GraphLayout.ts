import { computed, signal } from "@preact/signals";
import type { GraphPlan } from "../../protocol";
import { type Laid, layOut } from "./layout";
import type { MarkedPiece } from "./overlay";

export const GAP = 20;
export const FOLD_HEAD = 34;
export const FRAME_HEAD = 22;
const HEIGHT_PER_NODE = 56;

export interface Row {
  piece: number;
  top: number;
  height: number;
  laid: Laid | undefined;
  /** Whether a module that is shut lies just above it, and just below. */
  shutAbove: boolean;
  shutBelow: boolean;
}

interface Folding {
  open: boolean;
  shown: number;
  shut: boolean;
}

/** Like instances, of which one is `shown` unless it is `open`. Modules may be `shut`, and show none. */
export interface Fold extends Folding {
  section: number;
  count: number;
  labels: string[];
  areModules: boolean;
  size: number;
  changed: number;
  /** The instances on show. */
  frames: { label: string; top: number; bottom: number }[];
  top: number;
  bottom: number;
}

/** A graph as a column of pieces, centred on x = 0, of which only some have been laid out. */
export class GraphLayout {
  private readonly laid = new Map<number, Laid>();
  private readonly version = signal(0);
  private readonly folding = signal<Record<number, Folding>>({});

  readonly stack = computed(() => {
    this.version.value;
    const rows: Row[] = [];
    const folds: Fold[] = [];
    let top = 0;
    this.graph.sections.forEach(({ instances, labels, are_modules: areModules }, section) => {
      const { open, shown, shut } = this.stateOf(section);
      const [start, isFold, last] = [top, areModules || instances.length > 1, rows.at(-1)];
      if (shut && last) last.shutBelow = true;
      if (isFold) top += FOLD_HEAD + (shut ? GAP / 2 : 0);
      const heights: number[] = [];
      const frames: Fold["frames"] = [];
      for (const instance of shut ? [] : open ? instances.keys() : [shown]) {
        const [pieces = [], frameTop] = [instances[instance], top];
        if (open) top += FRAME_HEAD;
        pieces.forEach((piece, at) => {
          const laid = this.laid.get(piece);
          const height =
            laid?.height ?? heights[at] ?? (this.graph.pieces[piece]?.size ?? 0) * HEIGHT_PER_NODE;
          heights[at] = height;
          const shutAbove =
            piece > 0 &&
            !!folds.at(-1)?.shut &&
            folds.at(-1)?.section === section - 1 &&
            !at &&
            !frames.length;
          rows.push({ piece, top, height, laid, shutAbove, shutBelow: false });
          top += height + GAP;
        });
        frames.push({ label: labels[instance] ?? "", top: frameTop, bottom: top - GAP * 0.7 });
      }
      if (isFold) {
        const pieces = instances.flat().map((piece) => this.graph.pieces[piece]);
        folds.push({
          labels,
          areModules,
          shut,
          size: pieces.reduce((sum, each) => sum + (each?.size ?? 0), 0),
          changed: pieces.reduce((sum, each) => sum + (each?.changed ?? 0), 0),
          section,
          count: instances.length,
          shown,
          open,
          frames,
          top: start,
          bottom: top - GAP / 2,
        });
        top += shut ? GAP / 4 : GAP;
      }
    });
    const hidden = new Set(
      folds.flatMap(({ shut, section }) => (shut && this.graph.sections[section]?.instances.flat()) || []),
    );
    return {
      rows,
      folds,
      height: Math.max(top - GAP, folds.at(-1)?.bottom ?? 0),
      width: Math.max(
        folds.some((fold) => fold.areModules) ? 480 : 200,
        ...[...this.laid].map(([piece, each]) => (hidden.has(piece) ? 0 : each.width)),
      ),
    };
  });

  /** `subject` says what is drawn; the camera holds still between layouts with the same one. */
  constructor(
    readonly subject: string,
    readonly graph: GraphPlan,
    private readonly load: (piece: number) => Promise<MarkedPiece>,
    readonly homeOf: (variable: number) => Promise<number>,
    /** The variables that its step replaced, each with its successor. */
    readonly pairs: () => Promise<[number, number][]> = async () => [],
  ) {}

  /** Of one piece. */
  static of(subject: string, load: () => Promise<MarkedPiece>): GraphLayout {
    const graph = {
      pieces: [{ size: 1, changed: 0, band: null }],
      sections: [{ instances: [[0]], labels: [], are_modules: false }],
      folded: 0,
    };
    return new GraphLayout(subject, graph, load, async () => 0);
  }

  async ensure(piece: number, wanted: () => boolean): Promise<boolean> {
    if (this.laid.has(piece)) return true;
    const laid = await layOut(await this.load(piece), wanted);
    if (!laid) return false;
    this.laid.set(piece, laid);
    this.version.value++;
    return true;
  }

  fold(section: number, change: Partial<Folding>): void {
    this.folding.value = { ...this.folding.value, [section]: { ...this.stateOf(section), ...change } };
  }

  /** Turns a closed fold to the instance that holds a piece. */
  turnTo(piece: number): void {
    this.graph.sections.forEach(({ instances }, section) => {
      const shown = instances.findIndex((pieces) => pieces.includes(piece));
      if (shown >= 0) this.fold(section, { shown, shut: false });
    });
  }

  inherit(earlier: GraphLayout): void {
    const [theirs, ours] = [earlier.stack.value.folds, this.stack.value.folds];
    const repeats = (folds: Fold[]) => folds.filter((fold) => fold.count > 1);
    repeats(ours).forEach(({ section, count }, at) => {
      const old = repeats(theirs)[at];
      if (old) this.fold(section, { open: old.open, shown: Math.min(old.shown, count - 1) });
    });
    const shut = new Set(theirs.flatMap((fold) => (fold.shut ? fold.labels : [])));
    for (const { section, labels, areModules } of ours)
      if (areModules && labels.every((label) => shut.has(label))) this.fold(section, { shut: true });
  }

  /** The centre of the node that holds a variable, if its piece has been laid out. */
  find(variable: number): { x: number; y: number } | null {
    for (const { laid, top } of this.stack.value.rows) {
      const box = laid?.nodes.find((each) => each.node.members?.includes(variable));
      if (laid && box) return { x: box.x + (box.width - laid.width) / 2, y: top + box.y + box.height / 2 };
    }
    return null;
  }

  private stateOf(section: number): Folding {
    return this.folding.value[section] ?? { open: false, shown: 0, shut: false };
  }
}
