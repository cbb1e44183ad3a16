import type { LoopChip, Picture, PictureRow } from "../../protocol";
import { svgText } from "../../ui/svg";

const [ROW, LETTER, INDENT, LANE, MARGIN] = [20, 7, 14, 22, 12];
const LONGEST_LINE = 110;
const STYLE = `text{font:11.5px var(--mono);fill:currentColor;white-space:pre}line,circle{stroke:currentColor}
.global{color:var(--s2)}.shared{color:var(--s1)}.local{color:var(--s6)}.read{fill:#fff}.written{fill:currentColor}`;

export function loopName({ name, role, binding }: LoopChip): string {
  return role === "block" || role === "thread" || role === "virtual" ? binding : name;
}

/** A row's text, in as many lines as it needs. */
export function linesOf({ loops, text, count }: PictureRow): string[] {
  const chips = loops.map(
    (loop) => `${loopName(loop)}: ${loop.extent}${loop.role === "marked" ? ` ${loop.binding}` : ""}`,
  );
  const whole = [chips.length && `for ${chips.join(", ")}`, text, count > 1 && `(${count} times)`]
    .filter(Boolean)
    .join(" ");
  return whole.match(new RegExp(`.{1,${LONGEST_LINE}}`, "gsu")) ?? [""];
}

/** A kernel's picture, in a file that needs nothing else. */
export function pictureSvg({ buffers, rows }: Picture, name: string): string {
  let y = (buffers.length + 1) * ROW;
  const placed = rows.map((row) => {
    const [lines, top] = [linesOf(row), y];
    y += lines.length * ROW;
    return { row, lines, top };
  });
  const left = Math.max(
    ...placed.map(({ row, lines }) => row.depth * INDENT + (lines[0]?.length ?? 0) * LETTER),
    ...buffers.map((each) => `${each.name} ${each.type}, ${each.place}`.length * LETTER),
    0,
  );
  const x = (lane: number) => left + (lane + 1) * LANE;
  const content = (
    <>
      {buffers.map((buffer, lane) => {
        const top = (buffers.length - lane - 1) * ROW;
        return (
          <g class={buffer.place}>
            <text
              x={x(lane) - 6}
              y={top + 4}
              text-anchor="end"
            >{`${buffer.name} ${buffer.type}, ${buffer.place}`}</text>
            <line x1={x(lane)} x2={x(lane)} y1={top} y2={y - ROW / 2} opacity={0.5} />
          </g>
        );
      })}
      {placed.map(({ row: { depth, reads, writes, loops }, lines, top }) => (
        <g transform={`translate(0,${top})`}>
          {lines.map((line, at) => (
            <text class={loops.length ? "s0" : ""} x={depth * INDENT} y={at * ROW + 4}>
              {line}
            </text>
          ))}
          {writes.length > 0 && (
            <line x1={x(Math.min(...reads, ...writes))} x2={x(Math.max(...reads, ...writes))} />
          )}
          {reads.map((lane) => (
            <circle class="read" cx={x(lane)} r={writes.includes(lane) ? 6 : 3.5} />
          ))}
          {writes.map((lane) => (
            <circle class="written" cx={x(lane)} r={3.5} />
          ))}
        </g>
      ))}
      <text class="quiet" y={y + 8}>
        A ring is a read, and a dot is a write.
      </text>
    </>
  );
  return svgText(
    name,
    [-MARGIN, -2 * MARGIN, Math.max(x(buffers.length), 300) + MARGIN, y + 4 * MARGIN],
    STYLE,
    content,
  );
}
