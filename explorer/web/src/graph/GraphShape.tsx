import { render } from "preact";
import { download } from "../format";
import graphStyle from "../styles/graph.css";
import themeStyle from "../styles/theme.css";
import type { Fold, GraphLayout, Row } from "./GraphLayout";
import { type Interest, PieceShape } from "./PieceShape";

const SIDE = 16;

interface Props {
  layout: GraphLayout;
  rows: Row[];
  interest: Interest;
  detailed: boolean;
}

export function GraphShape({ layout, rows, interest, detailed }: Props) {
  const { rows: all, folds, width } = layout.stack.value;
  const bands: { label: string; top: number; bottom: number }[] = [];
  all.forEach((row, at) => {
    const label = layout.graph.pieces[row.piece]?.band;
    const last = bands.at(-1);
    if (label && last && layout.graph.pieces[all[at - 1]?.piece ?? -1]?.band === label)
      last.bottom = row.top + row.height;
    else if (label)
      bands.push({
        label,
        top: folds.find((fold) => fold.top <= row.top && row.top < fold.bottom)?.top ?? row.top,
        bottom: row.top + row.height,
      });
  });
  return (
    <>
      {bands.map(({ label, top, bottom }) => (
        <g class="region dataflow" transform={`translate(${-width / 2 - 2 * SIDE},${top - 6})`}>
          <rect width={width + 4 * SIDE} height={bottom - top + 20} rx={10} />
          <text x={8} y={14}>
            {label}
          </text>
        </g>
      ))}
      {folds.map((fold) => (
        <FoldShape fold={fold} width={width + SIDE} />
      ))}
      {rows.map((row) => (
        <g key={row.piece}>
          <Joints above={all[all.indexOf(row) - 1]} row={row} />
          {row.laid ? (
            <g transform={`translate(${-row.laid.width / 2},${row.top})`}>
              <PieceShape laid={row.laid} interest={interest} detailed={detailed} />
            </g>
          ) : (
            <rect class="pending" x={-width / 3} y={row.top} width={width / 1.5} height={row.height} rx={8} />
          )}
        </g>
      ))}
    </>
  );
}

/** The edges between two pieces. They join in order, which also holds across a folded layer. */
function Joints({ above, row }: { above: Row | undefined; row: Row }) {
  const [upper, lower] = [above?.laid, row.laid];
  if (!above || !upper || !lower) return null;
  const [top, bottom] = [above.top + above.height, row.top];
  const middle = (top + bottom) / 2;
  return (
    <g class="edge">
      {lower.entries.map((entry, at) => {
        const [from, to] = [(upper.exits[at] ?? upper.width / 2) - upper.width / 2, entry - lower.width / 2];
        return <path d={`M${from},${top - 1}C${from},${middle} ${to},${middle} ${to},${bottom + 1}`} />;
      })}
    </g>
  );
}

function FoldShape({ fold, width }: { fold: Fold; width: number }) {
  const { section, count, open, frames, top, bottom } = fold;
  const height = bottom - top;
  const button = (action: string, x: number, size: number, label: string) => (
    <g class="button" data-fold={section} data-action={action} transform={`translate(${width / 2 + x},6)`}>
      <rect width={size} height={20} rx={10} />
      <text x={size / 2} y={14}>
        {label}
      </text>
    </g>
  );
  return (
    <g class="fold" transform={`translate(${-width / 2},${top})`}>
      {!open && [8, 4].map((offset) => <rect x={offset} y={offset} width={width} height={height} rx={10} />)}
      <rect width={width} height={height} rx={10} />
      {open &&
        frames.map((frame) => (
          <g class="frame" transform={`translate(5,${frame.top - top})`}>
            <rect width={width - 10} height={frame.bottom - frame.top} rx={8} />
            <text class="caption" x={8} y={15}>
              {frame.label}
            </text>
          </g>
        ))}
      {button("toggle", -140, 112, `× ${count} · ${open ? "fold" : "open"}`)}
      {!open && (
        <>
          {button("previous", -22, 22, "‹")}
          {button("next", 4, 22, "›")}
          <text class="caption" x={width / 2 + 34} y={20}>
            {frames[0]?.label}
          </text>
        </>
      )}
    </g>
  );
}

/** The whole layout, folded as it is on screen, in a file that needs nothing else. */
export async function exportSvg(layout: GraphLayout, name: string): Promise<void> {
  for (const row of layout.stack.value.rows) await layout.ensure(row.piece, () => true);
  const { rows, width, height } = layout.stack.value;
  const [outerWidth, outerHeight] = [width + 6 * SIDE, height + 3 * SIDE];
  const holder = document.createElement("div");
  render(
    <svg
      class="themed"
      width={outerWidth}
      height={outerHeight}
      viewBox={`${-outerWidth / 2} ${-SIDE} ${outerWidth} ${outerHeight}`}
      style="background:#fff;height:auto"
    >
      <title>{name}</title>
      <style>{themeStyle + graphStyle}</style>
      <GraphShape layout={layout} rows={rows} interest={{ variable: null, matches: new Set() }} detailed />
    </svg>,
    holder,
  );
  download(`${name}.svg`, new XMLSerializer().serializeToString(holder.firstChild as Node), "image/svg+xml");
  render(null, holder);
}
