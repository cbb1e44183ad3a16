import { computed, signal } from "@preact/signals";
import type { GraphPlan } from "../protocol";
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
}

export interface Fold {
  section: number;
  count: number;
  shown: number;
  open: boolean;
  /** The instances on show. */
  frames: { label: string; top: number; bottom: number }[];
  top: number;
  bottom: number;
}

/** A graph as a column of pieces, centred on x = 0, of which only some have been laid out. */
export class GraphLayout {
  private readonly laid = new Map<number, Laid>();
  private readonly version = signal(0);
  private readonly folding = signal<Record<number, { open: boolean; shown: number }>>({});

  readonly stack = computed(() => {
    this.version.value;
    const rows: Row[] = [];
    const folds: Fold[] = [];
    let top = 0;
    this.graph.sections.forEach(({ instances, labels }, section) => {
      const { open, shown } = this.stateOf(section);
      const start = top;
      if (instances.length > 1) top += FOLD_HEAD;
      const heights: number[] = [];
      const frames: Fold["frames"] = [];
      for (const instance of open ? instances.keys() : [shown]) {
        const [pieces = [], frameTop] = [instances[instance], top];
        if (open) top += FRAME_HEAD;
        pieces.forEach((piece, at) => {
          const laid = this.laid.get(piece);
          const height =
            laid?.height ?? heights[at] ?? (this.graph.pieces[piece]?.size ?? 0) * HEIGHT_PER_NODE;
          heights[at] = height;
          rows.push({ piece, top, height, laid });
          top += height + GAP;
        });
        frames.push({ label: labels[instance] ?? "", top: frameTop, bottom: top - GAP * 0.7 });
      }
      if (instances.length > 1) {
        folds.push({
          section,
          count: instances.length,
          shown,
          open,
          frames,
          top: start,
          bottom: top - GAP / 2,
        });
        top += GAP;
      }
    });
    return {
      rows,
      folds,
      height: Math.max(top - GAP, 0),
      width: Math.max(200, ...[...this.laid.values()].map((each) => each.width)),
    };
  });

  /** `subject` says what is drawn; the camera holds still between layouts with the same one. */
  constructor(
    readonly subject: string,
    readonly graph: GraphPlan,
    private readonly load: (piece: number) => Promise<MarkedPiece>,
    readonly homeOf: (variable: number) => Promise<number>,
  ) {}

  /** Of one piece. */
  static of(subject: string, load: () => Promise<MarkedPiece>): GraphLayout {
    const graph = {
      pieces: [{ size: 1, changed: 0, band: null }],
      sections: [{ instances: [[0]], labels: [] }],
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

  fold(section: number, change: { open?: boolean; shown?: number }): void {
    this.folding.value = { ...this.folding.value, [section]: { ...this.stateOf(section), ...change } };
  }

  /** Turns a closed fold to the instance that holds a piece. */
  turnTo(piece: number): void {
    this.graph.sections.forEach(({ instances }, section) => {
      const shown = instances.findIndex((pieces) => pieces.includes(piece));
      if (shown >= 0 && instances.length > 1) this.fold(section, { shown });
    });
  }

  inherit(earlier: GraphLayout): void {
    const theirs = earlier.stack.value.folds;
    this.stack.value.folds.forEach(({ section, count }, at) => {
      const old = theirs[at];
      if (old) this.fold(section, { open: old.open, shown: Math.min(old.shown, count - 1) });
    });
  }

  /** The centre of the node that holds a variable, if its piece has been laid out. */
  find(variable: number): { x: number; y: number } | null {
    for (const { laid, top } of this.stack.value.rows) {
      const box = laid?.nodes.find((each) => each.node.members?.includes(variable));
      if (laid && box) return { x: box.x + (box.width - laid.width) / 2, y: top + box.y + box.height / 2 };
    }
    return null;
  }

  private stateOf(section: number) {
    return this.folding.value[section] ?? { open: false, shown: 0 };
  }
}
