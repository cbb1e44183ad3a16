import type { Answers } from "../../core/answers";
import { svgText } from "../../ui/svg";
import { GraphLayout } from "./GraphLayout";
import { GraphShape, SIDE } from "./GraphShape";
import graphStyle from "./graph.css";
import type { Viewport } from "./Viewport";

const OPENING_HEIGHT = 640;

/** The whole layout, folded as it is on screen, in a file that needs nothing else. */
export async function wholeSvg(layout: GraphLayout, name: string): Promise<string> {
  for (const row of layout.stack.value.rows) await layout.ensure(row.piece, () => true);
  return stretchOf(layout, name, Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY, null);
}

/** What is on screen. If the viewer is zoomed far out, it is as much of that as can be read. */
export function visibleSvg(viewport: Viewport, layout: GraphLayout, name: string): string {
  const camera = viewport.camera.value;
  const top = Math.max(camera.invertY(0), -SIDE);
  return stretchOf(
    layout,
    name,
    top,
    top + viewport.size.value.height / Math.max(camera.k, 0.6),
    viewport.held.value,
  );
}

/** The top of a function's graph, for a viewer that has not shown it. */
export async function openingSvg(answers: Answers, view: number, name: string): Promise<string> {
  const load = (piece: number) => answers.fetch("GetPiece", { view, raw: false, piece });
  const layout = new GraphLayout(
    name,
    await answers.fetch("GetGraph", { view, raw: false }),
    load,
    async () => -1,
  );
  const missing = () => layout.stack.value.rows.find((row) => !row.laid && row.top < OPENING_HEIGHT);
  for (let row = missing(); row; row = missing()) await layout.ensure(row.piece, () => true);
  return stretchOf(layout, name, -SIDE, OPENING_HEIGHT, null);
}

function stretchOf(
  layout: GraphLayout,
  name: string,
  from: number,
  to: number,
  variable: number | null,
): string {
  const { rows, width, height } = layout.stack.value;
  const [top, bottom] = [Math.max(from, -SIDE), Math.min(to, height + 2 * SIDE)];
  const shown = rows.filter((row) => row.top + row.height >= top && row.top <= bottom);
  return svgText(
    name,
    [-width / 2 - 3 * SIDE, top, width + 6 * SIDE, bottom - top],
    graphStyle,
    <GraphShape layout={layout} rows={shown} interest={{ variable, matches: new Set() }} detailed />,
  );
}
