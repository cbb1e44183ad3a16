import { useSignal } from "@preact/signals";
import type { ComponentChild } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { rowAt, rowsOf } from "./wrapping";

const LINE = 18;
const SPARE = 12;
/** The line numbers and the padding, as code.css has them. */
const BESIDE_THE_TEXT = 74;
const RULER = "0".repeat(50);

interface Props {
  /** For each row, the text in each of its columns. */
  texts: string[][];
  label: string;
  /** A row to bring into view, whenever it changes. */
  target?: number;
  row: (at: number) => ComponentChild;
}

/** Rows of code that wrap, of which only those in view exist. */
export function Scroller({ texts, label, target = -1, row }: Props) {
  const [element, ruler] = [useRef<HTMLElement>(null), useRef<HTMLElement>(null)];
  const view = useSignal({ top: 0, height: 600, width: 0, letter: 7 });
  const measure = () => {
    const { scrollTop = 0, clientHeight = 0, clientWidth = 0 } = element.current ?? {};
    const letter = (ruler.current?.getBoundingClientRect().width ?? 0) / RULER.length || 7;
    view.value = { top: scrollTop, height: clientHeight, width: clientWidth, letter };
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    observer.observe(element.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  const { top, height, width, letter } = view.value;
  const columnsOf = (cells: string[]) =>
    Math.max(Math.floor((width / cells.length - BESIDE_THE_TEXT) / letter), 8);
  const hangOf = (cells: string[]) =>
    Math.min(Math.max(...cells.map((text) => text.search(/\S|$/))) + 4, Math.floor(columnsOf(cells) / 2));
  const tops = useMemo(() => {
    const found = [0];
    for (const cells of texts) {
      const rows = width
        ? Math.max(...cells.map((text) => rowsOf(text, columnsOf(cells), hangOf(cells))))
        : 1;
      found.push((found.at(-1) as number) + LINE * rows);
    }
    return found;
  }, [texts, width, letter]);
  const topOf = (at: number) => tops[at] as number;
  useLayoutEffect(() => {
    const box = element.current;
    if (
      box &&
      target >= 0 &&
      (topOf(target) < box.scrollTop || topOf(target + 1) > box.scrollTop + box.clientHeight)
    )
      box.scrollTop = topOf(target) - box.clientHeight / 3;
    measure();
  }, [target, texts.length, width]);
  const first = Math.max(0, rowAt(tops, top) - SPARE);
  const last = Math.min(texts.length, rowAt(tops, top + height) + SPARE);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
    <section class="code" tabIndex={0} aria-label={label} ref={element} onScroll={measure}>
      <i class="ruler" data-text={RULER} ref={ruler} />
      <div style={{ minHeight: `${tops.at(-1)}px`, paddingTop: `${topOf(first)}px` }}>
        {Array.from({ length: Math.max(last - first, 0) }, (_, at) => (
          <div
            class="cells"
            key={first + at}
            style={{
              minHeight: `${topOf(first + at + 1) - topOf(first + at)}px`,
              "--hang": `${hangOf(texts[first + at] ?? [])}ch`,
            }}
          >
            {row(first + at)}
          </div>
        ))}
      </div>
    </section>
  );
}
