import { classHighlighter, highlightTree } from "@lezer/highlight";
import { parser } from "@lezer/python";

type Range = [start: number, end: number];

/** Past this many characters, the rest of a line is shown without syntax colours. */
const LONGEST_COLOURED = 4000;

const WRAPPED_NUMBER = /(T\.u?int(?:32|64)\()-?\d+\)/g;

/** The text that `Highlighted` shows for a line. */
export function shownText(line: string, quiet: boolean): string {
  if (!quiet) return line;
  const bare = (whole: string, opening: string) => whole.slice(opening.length, -1);
  return line.slice(0, LONGEST_COLOURED).replace(WRAPPED_NUMBER, bare) + line.slice(LONGEST_COLOURED);
}

interface Props {
  line: string;
  changed?: Range[];
  quiet?: boolean;
}

/** One line of TVMScript, with the `changed` ranges marked. If `quiet`, numbers whose type held are bare. */
export function Highlighted({ line, changed = [], quiet = false }: Props) {
  const text = line.slice(0, LONGEST_COLOURED);
  const indent = text.length - text.trimStart().length;
  const tokens: [number, number, string][] = [];
  highlightTree(parser.parse(text.slice(indent)), classHighlighter, (from, to, name) =>
    tokens.push([from + indent, to + indent, name]),
  );
  const hidden = [...(quiet ? text.matchAll(WRAPPED_NUMBER) : [])].flatMap((found): Range[] => {
    const [open, end] = [found.index + (found[1]?.length ?? 0), found.index + found[0].length];
    const isChanged = changed.some(([from, to]) => from < open && found.index < to);
    return isChanged
      ? []
      : [
          [found.index, open],
          [end - 1, end],
        ];
  });
  const cuts = [
    ...new Set([
      0,
      line.length,
      ...tokens.flatMap((token) => [token[0], token[1]]),
      ...changed.flat(),
      ...hidden.flat(),
    ]),
  ].sort((a, b) => a - b);
  return (
    <>
      {cuts.slice(0, -1).map((from, at) => {
        if (hidden.some(([start, end]) => start <= from && from < end)) return null;
        const name = tokens.find(([start, end]) => start <= from && from < end)?.[2] ?? "";
        const marked = changed.some(([start, end]) => start <= from && from < end);
        return <span class={marked ? `${name} word` : name}>{line.slice(from, cuts[at + 1])}</span>;
      })}
    </>
  );
}
