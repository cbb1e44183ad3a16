import { classHighlighter, highlightTree } from "@lezer/highlight";
import { parser } from "@lezer/python";

type Range = [start: number, end: number];

const LONGEST_SHOWN = 4000;

/** One line of TVMScript, highlighted, with the `changed` character ranges marked. */
export function Highlighted({ line, changed = [] }: { line: string; changed?: Range[] }) {
  const text = line.slice(0, LONGEST_SHOWN);
  const indent = text.length - text.trimStart().length;
  const tokens: [number, number, string][] = [];
  highlightTree(parser.parse(text.slice(indent)), classHighlighter, (from, to, name) =>
    tokens.push([from + indent, to + indent, name]),
  );
  const cuts = [
    ...new Set([0, text.length, ...tokens.flatMap((token) => [token[0], token[1]]), ...changed.flat()]),
  ].sort((a, b) => a - b);
  return (
    <>
      {cuts.slice(0, -1).map((from, at) => {
        const name = tokens.find(([start, end]) => start <= from && from < end)?.[2] ?? "";
        const marked = changed.some(([start, end]) => start <= from && from < end);
        return <span class={marked ? `${name} word` : name}>{text.slice(from, cuts[at + 1])}</span>;
      })}
      {line.length > text.length && <span class="quiet"> … {line.length - text.length} more characters</span>}
    </>
  );
}
