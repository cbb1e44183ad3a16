import type { TextDiff } from "../../protocol";

const CONTEXT = 3;
const SHORTEST_FOLD = 4;

/** `partner` is the new line of a pair, by which its word ranges are found. A line that differs only
 * in its numbering is the same, and has an `oldLine` of its own where both sides are shown.
 */
export type TextRow =
  | { kind: "same" | "new"; line: number; partner?: number; oldLine?: number }
  | { kind: "old"; line: number; partner?: number }
  | { kind: "fold"; line: number; count: number };

/** A unified diff, with each changed line under the one that it replaces, and long calm stretches folded. */
export function textRows(
  text: TextDiff,
  length: number,
  opened: ReadonlySet<number>,
  pinned: number,
): TextRow[] {
  const rows: TextRow[] = [];
  const replaces = new Map(text.pairs);
  const calm = (from: number, to: number) => {
    const start = from === 0 ? Math.min(CONTEXT, to) : from + CONTEXT;
    const end = to === length ? to : to - CONTEXT;
    const folds =
      text.hunks.length > 0 &&
      end - start >= SHORTEST_FOLD &&
      !opened.has(start) &&
      !(start <= pinned && pinned < end);
    for (let line = from; line < to; line++) {
      if (!folds || line < start || line >= end) rows.push({ kind: "same", line });
      else if (line === start) rows.push({ kind: "fold", line, count: end - start });
    }
  };
  let done = 0;
  for (const [oldStart, oldEnd, newStart, newEnd] of text.hunks) {
    calm(done, newStart);
    let old = oldStart;
    const flush = (until: number, partner?: number) => {
      for (; old < until; old++)
        rows.push({ kind: "old", line: old, partner: old === until - 1 ? partner : undefined });
    };
    let paired = false;
    for (let line = newStart; line < newEnd; line++) paired ||= replaces.has(line);
    if (!paired) flush(oldEnd);
    for (let line = newStart; line < newEnd; line++) {
      const replaced = replaces.get(line);
      if (replaced !== undefined) flush(replaced + 1, line);
      rows.push({ kind: "new", line, partner: replaced === undefined ? undefined : line });
    }
    flush(oldEnd);
    done = newEnd;
  }
  calm(done, length);
  return rows;
}

/** The same rows in two columns. A changed line stands beside the one that it replaces. */
export function sideBySide(rows: TextRow[]): (TextRow | null)[][] {
  const both: (TextRow | null)[][] = [];
  let old = 0;
  for (const row of rows) {
    const last = both.at(-1);
    const replaced = last?.[0]?.kind === "old" && !last[1] ? last[0].partner : undefined;
    if (row.kind === "fold") both.push([row]);
    else if (row.kind === "same") both.push([{ ...row, oldLine: old }, row]);
    else if (row.kind === "old") both.push([row, null]);
    else if (last && replaced === row.line) last[1] = row;
    else both.push([null, row]);
    old += row.kind === "fold" ? row.count : row.kind === "new" ? 0 : 1;
  }
  return both;
}
