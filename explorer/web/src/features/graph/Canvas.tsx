import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { type Answer, next, PENDING } from "../../core/answers";
import { useLeftPicture } from "../../core/leaving";
import type { GraphNode } from "../../protocol";
import { Tools } from "../../ui/Sides";
import { SvgButton } from "../../ui/svg";
import { Unanswered } from "../../ui/Unanswered";
import { visibleSvg, wholeSvg } from "./exporting";
import type { GraphLayout } from "./GraphLayout";
import { GraphShape } from "./GraphShape";
import { Minimap } from "./Minimap";
import { play } from "./motion";
import { NodeShape } from "./PieceShape";
import { SMALLEST_WITH_TEXT, type Viewport } from "./Viewport";

const NOTHING: ReadonlySet<number> = new Set();
const SMALLEST_READABLE = 0.8;

interface Props {
  viewport: Viewport;
  answer: Answer<GraphLayout>;
  name: string;
  variable?: number | null;
  reveals?: number;
  /** A lens makes nodes wider, so the view is fitted again when it changes. */
  lens?: string | null;
  matches?: ReadonlySet<number>;
  onSelect?: (variable: number | null, reveal: boolean) => void;
  onOpen?: (node: GraphNode) => void;
  onDrawn?: () => void;
  children?: ComponentChildren;
}

export function Canvas({
  viewport,
  answer,
  name,
  variable = null,
  reveals = 0,
  lens = null,
  matches = NOTHING,
  onSelect,
  onOpen,
  onDrawn,
  children,
}: Props) {
  const layout = answer.value;
  const element = useRef<SVGSVGElement>(null);
  const [revealed, fitted] = [useRef(-1), useRef(lens)];
  /** A first click can open the side panel and move its node away from under the second. */
  const clicked = useRef<GraphNode | undefined>(undefined);
  useLayoutEffect(() => viewport.attach(element.current as SVGSVGElement), [viewport]);
  viewport.selected = variable;
  useEffect(() => {
    if (!layout) return;
    viewport.show(layout, variable, reveals !== revealed.current, lens !== fitted.current).then(() => {
      if (viewport.layout.value !== layout) return;
      [revealed.current, fitted.current] = [reveals, lens];
      onDrawn?.();
    });
  }, [layout, variable, reveals]);

  const failure = viewport.failure.value;
  const painted = next(answer, (wanted): Answer<GraphLayout> => {
    if (failure?.layout === wanted) return { state: "failed", message: failure.message };
    return viewport.layout.value === wanted ? answer : PENDING;
  });
  const shown = painted.state === "failed" ? null : viewport.layout.value;
  const camera = viewport.camera.value;
  const rows = shown ? viewport.visible(shown, camera, 0.2) : [];
  const detailed = camera.k >= SMALLEST_WITH_TEXT;
  const nodes = () =>
    (shown?.stack.value.rows ?? []).flatMap((row) => row.laid?.nodes.map((box) => box.node) ?? []);
  // Panning changes only the transform, so the shapes are rebuilt only when other rows come into view.
  const shapes = useMemo(
    () =>
      shown && <GraphShape layout={shown} rows={rows} interest={{ variable, matches }} detailed={detailed} />,
    [shown, shown?.stack.value, rows[0]?.piece, rows.length, variable, matches, detailed],
  );

  const motion = viewport.motion.value;
  useLayoutEffect(() => {
    if (!motion || !element.current) return;
    for (const each of element.current.getAnimations({ subtree: true })) each.cancel();
    play(element.current, motion, camera.k).then(() => {
      if (viewport.motion.value === motion) viewport.motion.value = null;
    });
  }, [motion]);
  const isSettled = viewport.isMain && shown && painted.state === "given";
  useLeftPicture(name, isSettled ? () => visibleSvg(viewport, shown, name) : null, [shapes, camera]);

  const dataOf = (event: Event, key: string) =>
    (event.target as Element).closest<SVGElement>(`[data-${key}]`)?.dataset;
  const nodeOf = (event: Event) => nodes().find((node) => `${node.id}` === dataOf(event, "node")?.node);

  function onClick(event: MouseEvent) {
    if (event.detail > 1 && clicked.current) return;
    clicked.current = nodeOf(event);
    const [button, chip] = [dataOf(event, "fold"), dataOf(event, "variable")];
    const fold = shown?.stack.value.folds.find((each) => `${each.section}` === button?.fold);
    if (shown && fold) {
      const turned = (fold.shown + fold.count + (button?.action === "next" ? 1 : -1)) % fold.count;
      const changes = { toggle: { open: !fold.open }, shut: { shut: !fold.shut } };
      shown.fold(fold.section, changes[button?.action as keyof typeof changes] ?? { shown: turned });
      viewport.fill();
    } else if (chip) onSelect?.(Number(chip.variable), true);
    else onSelect?.(nodeOf(event)?.members?.[0] ?? null, false);
  }

  const modules = shown?.stack.value.folds.filter((fold) => fold.areModules) ?? [];
  const areShut = modules.every((fold) => fold.shut);

  function foldModules() {
    if (!modules.length) return;
    for (const { section } of modules) shown?.fold(section, { shut: !areShut });
    viewport.fit(SMALLEST_READABLE);
    viewport.fill();
  }

  function onKeyDown(event: KeyboardEvent) {
    const all = nodes().filter((node) => node.members);
    const at = all.findIndex((node) => variable !== null && node.members?.includes(variable));
    const move = (by: number) =>
      onSelect?.(all[Math.max(0, Math.min(at + by, all.length - 1))]?.members?.[0] ?? null, true);
    const page = viewport.size.value.height * 0.8;
    const actions: Record<string, () => void> = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      Enter: () => all[at] && onOpen?.(all[at]),
      PageDown: () => viewport.pan(0, -page),
      PageUp: () => viewport.pan(0, page),
      o: () =>
        shown?.stack.value.folds.map((fold) =>
          shown.fold(fold.section, { open: fold.count > 1 && !fold.open }),
        ) && viewport.fill(),
      m: foldModules,
      "+": () => viewport.scale(1.25),
      "-": () => viewport.scale(0.8),
      "0": () => viewport.fit(),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
    actions[event.key]?.();
    event.preventDefault();
  }

  function onWheel(event: WheelEvent) {
    // In a page that scrolls, the wheel is the page's until the viewer has been clicked.
    const viewer = element.current?.closest(".viewer");
    if (event.ctrlKey || event.metaKey || !viewer?.matches(":focus-within")) return;
    event.preventDefault();
    viewport.pan(-event.deltaX, -event.deltaY);
  }

  return (
    <div
      class="canvas"
      onPointerDownCapture={() => viewport.onTouch()}
      onWheelCapture={() => viewport.onTouch()}
      onKeyDownCapture={() => viewport.onTouch()}
    >
      <svg
        ref={element}
        role="application"
        aria-label={`Graph of ${name}. Up and down select a node.`}
        tabindex={0}
        onPointerDown={() => element.current?.focus({ preventScroll: true })}
        onClick={onClick}
        onDblClick={() => clicked.current && onOpen?.(clicked.current)}
        onKeyDown={onKeyDown}
        onWheel={onWheel}
      >
        <g transform={camera.toString()}>
          {motion?.merges.map(([{ box, x, y }]) => (
            <g class="ghost">
              <NodeShape
                box={{ ...box, x: camera.invertX(x), y: camera.invertY(y) }}
                chosen={false}
                interest={{ variable, matches }}
                detailed
              />
            </g>
          ))}
          {shapes}
        </g>
      </svg>
      {shown && viewport.isMain && <Minimap viewport={viewport} layout={shown} />}
      {viewport.isMain && (
        <>
          <div class="controls">
            <button type="button" aria-label="Zoom in" onClick={() => viewport.scale(1.25)}>
              +
            </button>
            <button type="button" aria-label="Zoom out" onClick={() => viewport.scale(0.8)}>
              −
            </button>
            <button type="button" title="Show the whole graph" onClick={() => viewport.fit()}>
              Fit
            </button>
          </div>
          <Tools>
            {children}
            {modules.length > 0 && (
              <button
                type="button"
                aria-pressed={areShut}
                title="Fold every module to one line (m)"
                onClick={foldModules}
              >
                Modules
              </button>
            )}
            <SvgButton name={name} draw={shown && (() => wholeSvg(shown, name))} />
          </Tools>
        </>
      )}
      <Unanswered answer={painted} />
    </div>
  );
}
