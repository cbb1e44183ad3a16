import { TERMS } from "../../ui/glossary";
import { type Fold, GAP, type GraphLayout, type Row } from "./GraphLayout";
import { shorten } from "./measure";
import { type Interest, PieceShape } from "./PieceShape";

export const SIDE = 16;

interface Props {
  layout: GraphLayout;
  rows: Row[];
  interest: Interest;
  detailed: boolean;
}

export function GraphShape({ layout, rows, interest, detailed }: Props) {
  const { rows: all, folds, width } = layout.stack.value;
  const bands: { label: string; top: number; bottom: number }[] = [];
  const bandOf = (piece: number | undefined) => layout.graph.pieces[piece ?? -1]?.band;
  const parts = [
    ...all.map((row) => ({ label: bandOf(row.piece), top: row.top, bottom: row.top + row.height })),
    ...folds.map((fold) => ({
      ...fold,
      label: bandOf(layout.graph.sections[fold.section]?.instances[0]?.[0]),
    })),
  ].sort((a, b) => a.top - b.top);
  parts.forEach(({ label, top, bottom }, at) => {
    const last = bands.at(-1);
    if (label && last && parts[at - 1]?.label === label) last.bottom = Math.max(last.bottom, bottom);
    else if (label)
      bands.push({ label, top: top - (at && parts[at] && "section" in parts[at] ? 12 : 0), bottom });
  });
  return (
    <>
      {bands.map(({ label, top, bottom }) => (
        <g class="region dataflow" transform={`translate(${-width / 2 - 2 * SIDE},${top - 6})`}>
          <rect width={width + 4 * SIDE} height={bottom - top + 20} rx={10} />
          <text x={8} y={14}>
            {label === "dataflow" && <title>{TERMS["dataflow block"]}</title>}
            {label}
          </text>
        </g>
      ))}
      {folds.map((fold) => (
        <FoldShape fold={fold} width={width + SIDE} />
      ))}
      {rows.map((row) => (
        <g key={row.piece}>
          <g class="wiring">
            {row.shutAbove || <Joints above={all[all.indexOf(row) - 1]} row={row} />}
            <LooseEnds row={row} />
          </g>
          {row.laid ? (
            <g transform={`translate(${-row.laid.width / 2},${row.top})`}>
              <PieceShape laid={row.laid} interest={interest} detailed={detailed} />
            </g>
          ) : (
            <rect class="pending" x={-width / 3} y={row.top} width={width / 1.5} height={row.height} rx={8} />
          )}
        </g>
      ))}
      {folds.map((fold) => (
        <FoldHead fold={fold} width={width + SIDE} />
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

/** The edges between a piece and a module that is shut. */
function LooseEnds({ row: { laid, top, height, shutAbove, shutBelow } }: { row: Row }) {
  if (!laid) return null;
  const ends = (xs: number[], y: number) => xs.map((x) => <path d={`M${x - laid.width / 2},${y}v${GAP}`} />);
  return (
    <g class="edge">
      {shutAbove && ends(laid.entries, top - GAP)}
      {shutBelow && ends(laid.exits, top + height)}
    </g>
  );
}

function FoldShape({
  fold: { count, open, shut, frames, top, bottom },
  width,
}: {
  fold: Fold;
  width: number;
}) {
  const [height, isStack] = [bottom - top, count > 1 && !shut];
  return (
    <g class={`fold${shut ? " shut" : ""}`} transform={`translate(${-width / 2},${top})`}>
      {isStack &&
        !open &&
        [8, 4].map((offset) => <rect x={offset} y={offset} width={width} height={height} rx={10} />)}
      <rect width={width} height={height} rx={10} />
      {isStack &&
        open &&
        frames.map((frame) => (
          <g class="frame" transform={`translate(5,${frame.top - top})`}>
            <rect width={width - 10} height={frame.bottom - frame.top} rx={8} />
            <text class="caption" x={8} y={15}>
              {frame.label}
            </text>
          </g>
        ))}
    </g>
  );
}

/** A fold's name and buttons, which are drawn over the edges that enter it. */
function FoldHead({ fold, width }: { fold: Fold; width: number }) {
  const { section, count, open, shut, labels, frames, top } = fold;
  const button = (action: string, x: number, size: number, label: string) => (
    <g class="button" data-fold={section} data-action={action} transform={`translate(${width / 2 + x},6)`}>
      <rect width={size} height={20} rx={10} />
      <text x={size / 2} y={14}>
        {label}
      </text>
    </g>
  );
  if (shut || count === 1) {
    const name = count > 1 ? `${labels[0]} … × ${count}` : (labels[0] ?? "");
    return (
      <g class={`fold-head${shut ? " shut" : ""}`} transform={`translate(${-width / 2},${top})`}>
        <title>{labels.join("\n")}</title>
        <text class="caption name" x={12} y={21}>
          {shorten(name, Math.floor((shut ? width - 210 : width - 90) / 7), true)}
        </text>
        {shut && (
          <text class="caption size" x={width - 72} y={21}>
            {`${fold.size} nodes${fold.changed ? `, ${fold.changed} changed` : ""}`}
          </text>
        )}
        {button("shut", width / 2 - 62, 52, shut ? "open" : "fold")}
      </g>
    );
  }
  return (
    <g class="fold-head" transform={`translate(${-width / 2},${top})`}>
      <title>These {count} stretches of the graph are alike.</title>
      {button("toggle", -140, 112, `${open ? "fold" : "open"} all ${count}`)}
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
