/**
 * How many rows a line of monospaced text takes when it wraps at spaces, or anywhere in a longer word.
 * Its later rows `hang` by so many columns.
 */
export function rowsOf(line: string, columns: number, hang = 0): number {
  let [rows, start, room] = [1, 0, columns];
  while (line.length - start > room) {
    const space = line.lastIndexOf(" ", start + room);
    start = space > start ? space + 1 : start + room;
    [rows, room] = [rows + 1, columns - hang];
  }
  return rows;
}

/** The last of some rising `tops` that is not past `y`. */
export function rowAt(tops: number[], y: number): number {
  let [low, high] = [0, tops.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((tops[middle] as number) <= y) low = middle;
    else high = middle - 1;
  }
  return low;
}
