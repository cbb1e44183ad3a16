import { batch, signal } from "@preact/signals";
import { select } from "d3-selection";
import { type ZoomTransform, zoom, zoomIdentity } from "d3-zoom";
import { refusalOf } from "../../core/answers";
import { markDrawn } from "../../ui/format";
import type { GraphLayout, Row } from "./GraphLayout";
import { type Motion, motionOf, type Spot, wantsMotion } from "./motion";

const MARGIN = 18;
const SMALLEST_FIT = 0.72;
const [SMALLEST_REFIT, SMALLEST_BESIDE] = [0.6, 0.5];
/** Half the width of a wide node. */
const NODE_REACH = 130;
export const SMALLEST_WITH_TEXT = 0.33;
/** Below this, pieces are drawn as plain blocks and are not laid out. */
export const SMALLEST_DETAILED = 0.08;

interface Point {
  x: number;
  y: number;
}

/** The camera on a layout. It lays out what comes into view, and swaps layouts without a jump. */
export class Viewport {
  readonly layout = signal<GraphLayout | null>(null);
  readonly camera = signal<ZoomTransform>(zoomIdentity);
  readonly size = signal({ width: 600, height: 400 });
  /** Set as soon as there is a selection, since its panel opens before `show` has found its node. */
  selected: number | null = null;
  /** The variable that the layout on show is held in place by. */
  readonly held = signal<number | null>(null);
  /** How the nodes of the layout before get to their places in the one on show. */
  readonly motion = signal<Motion | null>(null);
  onTouch = () => {};
  /** Why a layout could not be shown, or could not be filled in. */
  readonly failure = signal<{ layout: GraphLayout; message: string } | null>(null);
  /** The last layout of each subject, whose folding the next one takes over. */
  private readonly earlier = new Map<string, GraphLayout>();
  private element: SVGSVGElement | null = null;
  private turn = 0;
  private filling = false;
  /** The zoom to go back to, if it was lowered only to fit a narrower room. */
  private shrunk: { from: number; to: number } | null = null;
  private readonly behaviour = zoom<SVGSVGElement, unknown>()
    .scaleExtent([0.01, 2.5])
    .clickDistance(4)
    .filter((event) => (event.type === "wheel" ? event.ctrlKey || event.metaKey : !event.button))
    .wheelDelta((event) => -Math.max(-30, Math.min(30, event.deltaY)) / 100)
    .on("zoom", (event) => {
      this.camera.value = event.transform;
      this.fill();
    });

  /** The graph beside the main one does not count as a step being drawn. */
  constructor(readonly isMain = true) {}

  attach(element: SVGSVGElement): () => void {
    this.element = element;
    select(element).call(this.behaviour).on("dblclick.zoom", null);
    const measure = () => {
      const [{ width, height }, old] = [element.getBoundingClientRect(), this.size.value];
      if (!width) return;
      this.size.value = { width, height };
      if (this.layout.value && width !== old.width) this.refit(this.layout.value, old.width);
      else this.fill();
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => {
      this.turn++;
      observer.disconnect();
    };
  }

  /** The variable takes the place on screen of the one before it. With none, or `reveal`, it comes into view. */
  show(layout: GraphLayout, variable: number | null, reveal: boolean, refit: boolean): Promise<void> {
    return this.swap(layout, variable, reveal, refit).catch((error) => this.fail(layout, error));
  }

  private fail(layout: GraphLayout, error: unknown): undefined {
    this.failure.value = { layout, message: refusalOf(error).message };
  }

  private async swap(
    layout: GraphLayout,
    variable: number | null,
    reveal: boolean,
    refit: boolean,
  ): Promise<void> {
    const turn = ++this.turn;
    const wanted = () => turn === this.turn;
    const earlier = this.layout.value?.subject === layout.subject ? this.layout.value : null;
    const held = this.held.value;
    const was = earlier && held !== null ? this.onScreen(earlier.find(held), this.camera.value) : null;
    const folded = this.earlier.get(layout.subject);
    if (folded && folded !== layout) layout.inherit(folded);
    // The step may be a step back, in which case it is the earlier layout's pairs that lead here.
    const pairs =
      earlier && earlier !== layout && wantsMotion() && Promise.all([layout.pairs(), earlier.pairs()]);
    const home = variable === null ? -1 : await layout.homeOf(variable);
    if (home >= 0) layout.turnTo(home);
    await layout.ensure(Math.max(home, 0), wanted);
    // The opening zoom depends on the width, and a model's first piece is often only its inputs.
    for (const row of earlier ? [] : layout.stack.value.rows.slice(0, 3))
      await layout.ensure(row.piece, wanted);
    const start = earlier ? this.camera.value : this.opening(layout, home < 0 ? SMALLEST_FIT : 0.9);
    const already =
      variable !== null && (earlier === layout || !was) ? this.onScreen(layout.find(variable), start) : null;
    const { width, height } = this.size.value;
    const target = already ?? (reveal || !earlier || held === null ? { x: width / 2, y: height * 0.4 } : was);
    const aim = () => {
      const point = variable === null ? null : layout.find(variable);
      return point && target
        ? at(start.k, target.x - point.x * start.k, target.y - point.y * start.k)
        : this.within(layout, start);
    };
    for (let next = this.missing(layout, aim()); next && wanted(); next = this.missing(layout, aim())) {
      if (!(await layout.ensure(next.piece, wanted))) break;
    }
    const [onward, back] = (await pairs) || [];
    if (!wanted()) return;
    this.earlier.set(layout.subject, layout);
    const olds = earlier && pairs ? this.spots(earlier) : [];
    batch(() => {
      this.held.value = variable;
      this.layout.value = layout;
      this.move(aim());
      if (earlier && refit) this.refit(earlier, width);
      if (earlier === layout) return;
      const successors = new Map([
        ...(back ?? []).map(([old, now]) => [now, old] as const),
        ...(onward ?? []),
      ]);
      this.motion.value = olds.length ? motionOf(olds, this.spots(layout), successors) : null;
    });
    if (this.isMain) markDrawn();
  }

  /** The nodes that are on screen or near it. */
  private spots(layout: GraphLayout): Spot[] {
    const camera = this.camera.value;
    return (camera.k < SMALLEST_WITH_TEXT ? [] : this.visible(layout, camera, 0.2)).flatMap(
      ({ laid, top }) => {
        const groups = laid?.regions.flatMap((region) => (region.kind === "group" ? [region.id] : []));
        return (laid?.nodes ?? []).map((box) => {
          const [x, y] = camera.apply([box.x - (laid?.width ?? 0) / 2, box.y + top]);
          return { box, x, y, group: box.node.regions?.find((id) => groups?.includes(id)) };
        });
      },
    );
  }

  /** What was all in view across a room of `oldWidth` is so again, as far as it stays readable. */
  private refit(old: GraphLayout, oldWidth: number): void {
    const [layout, camera, { width, height }] = [
      this.layout.value as GraphLayout,
      this.camera.value,
      this.size.value,
    ];
    const wanted = this.shrunk?.to === camera.k ? this.shrunk.from : camera.k;
    const didFit =
      wanted !== camera.k || old.stack.value.width * camera.k <= oldWidth || camera.k <= SMALLEST_FIT;
    const fitting = Math.max((width - 4 * MARGIN) / layout.stack.value.width, SMALLEST_REFIT);
    const k = didFit ? Math.min(wanted, fitting) : camera.k;
    this.shrunk = { from: wanted, to: k };
    const chosen = this.selected === null ? null : layout.find(this.selected);
    const pivot = chosen && camera.applyY(chosen.y) > 0 && camera.applyY(chosen.y) < height ? chosen : null;
    const level = pivot?.y ?? Math.max(camera.invertY(0), 0);
    let x = didFit ? width / 2 : camera.x + (pivot ? 0 : (width - oldWidth) / 2);
    if (pivot) x = Math.max(NODE_REACH * k, Math.min(x + pivot.x * k, width - NODE_REACH * k)) - pivot.x * k;
    this.move(this.within(layout, at(k, x, camera.applyY(level) - level * k)));
  }

  /** Zooms out, as far as stays readable, until a graph of this width would fit too. */
  makeRoom(width: number): void {
    const [{ k, y }, room] = [this.camera.value, this.size.value];
    const fitting = Math.min(k, Math.max((room.width - MARGIN) / width, SMALLEST_BESIDE));
    if (k > 1 || fitting === k) return;
    this.shrunk = { from: this.shrunk?.to === k ? this.shrunk.from : k, to: fitting };
    this.look(fitting, room.width / 2, (y * fitting) / k);
  }

  look(k: number, x: number, y: number): void {
    if (this.layout.value) this.move(this.within(this.layout.value, at(k, x, y)));
  }

  visible(layout: GraphLayout, camera: ZoomTransform, spare = 0): Row[] {
    const { height } = this.size.value;
    const [top, bottom] = [camera.invertY(-spare * height), camera.invertY((1 + spare) * height)];
    return layout.stack.value.rows.filter((row) => row.top + row.height >= top && row.top <= bottom);
  }

  pan(dx: number, dy: number): void {
    const { k, x, y } = this.camera.value;
    const moved = at(k, x + dx, y + dy);
    this.move(this.layout.value ? this.within(this.layout.value, moved) : moved);
  }

  scale(factor: number): void {
    if (this.element) select(this.element).call(this.behaviour.scaleBy, factor);
  }

  centre(y: number): void {
    const { k, x } = this.camera.value;
    this.move(at(k, x, this.size.value.height / 2 - y * k));
  }

  fit(smallest = 0.01): void {
    if (this.layout.value) this.move(this.opening(this.layout.value, smallest));
  }

  private opening(layout: GraphLayout, smallest = SMALLEST_FIT): ZoomTransform {
    const [room, content] = [this.size.value, layout.stack.value];
    const whole = Math.min(
      (room.width - 2 * MARGIN) / content.width,
      (room.height - 2 * MARGIN) / content.height,
    );
    const k = Math.min(
      1,
      whole >= smallest ? whole : Math.max(smallest, (room.width - 4 * MARGIN) / content.width),
    );
    return at(k, room.width / 2, Math.max(MARGIN, (room.height - content.height * k) / 2));
  }

  /** Keeps some of the layout in view. */
  private within(layout: GraphLayout, { k, x, y }: ZoomTransform): ZoomTransform {
    const [room, content] = [this.size.value, layout.stack.value];
    const reach = (content.width * k) / 2 - 60;
    const inView = (value: number, low: number, high: number) => Math.max(low, Math.min(value, high));
    return at(
      k,
      inView(x, -reach, room.width + reach),
      inView(y, room.height / 3 - content.height * k, room.height * 0.7),
    );
  }

  private onScreen(point: Point | null, camera: ZoomTransform): Point | null {
    if (!point) return null;
    const [x, y] = camera.apply([point.x, point.y]);
    const { width, height } = this.size.value;
    return x > 30 && x < width - 30 && y > 15 && y < height - 15 ? { x, y } : null;
  }

  private missing(layout: GraphLayout, camera: ZoomTransform, spare = 0): Row | undefined {
    return camera.k < SMALLEST_DETAILED
      ? undefined
      : this.visible(layout, camera, spare).find((row) => !row.laid);
  }

  private move(camera: ZoomTransform): void {
    if (this.element) select(this.element).call(this.behaviour.transform, camera);
  }

  /** A piece's real height replaces a guess, so the camera follows the row that is in the middle. */
  async fill(): Promise<void> {
    if (this.filling) return;
    this.filling = true;
    for (;;) {
      const layout = this.layout.value;
      const next =
        layout && (this.missing(layout, this.camera.value) ?? this.missing(layout, this.camera.value, 0.5));
      if (!layout || !next) break;
      const rows = this.visible(layout, this.camera.value);
      const steady = rows.find((row) => row.laid) ?? rows[0];
      const done = await layout
        .ensure(next.piece, () => this.layout.value === layout)
        .catch((error) => this.fail(layout, error));
      const now = layout.stack.value.rows.find((row) => row.piece === steady?.piece);
      if (!done && this.layout.value === layout) break;
      if (steady && now && now.top !== steady.top && this.layout.value === layout)
        this.pan(0, (steady.top - now.top) * this.camera.value.k);
    }
    this.filling = false;
  }
}

function at(k: number, x: number, y: number): ZoomTransform {
  return zoomIdentity.translate(x, y).scale(k);
}
