import type { Detail } from "../protocol";
import { explained, KINDS, TERMS } from "./glossary";

export type TextRun = Detail["annotation"][number];

const SYMBOL_COLOURS = 8;
const symbolColours = new Map<string, number>();

export function symbolClass(name: string): string {
  if (!symbolColours.has(name)) symbolColours.set(name, symbolColours.size % SYMBOL_COLOURS);
  return `symbol s${symbolColours.get(name)}`;
}

export function spanClass([text, role, differs]: TextRun): string {
  return `${role === "symbol" ? symbolClass(text) : role}${differs ? " differs" : ""}`;
}

export function Annotation({ spans }: { spans: TextRun[] }) {
  return (
    <code class="annotation">
      {spans.map((span) => (
        <span class={spanClass(span)}>{span[0]}</span>
      ))}
    </code>
  );
}

export function Kind({ kind, children }: { kind: string; children?: string }) {
  return (
    <span class={`kind ${kind}`} title={KINDS[kind]}>
      {children ?? kind}
    </span>
  );
}

/** A word of the field, with its meaning a hover away. */
export function Term({ of, children }: { of: string; children?: string }) {
  return <abbr title={TERMS[of]}>{children ?? of}</abbr>;
}

/** Python's messages put names between backticks. */
export function Prose({ text }: { text: string }) {
  const words = (part: string) =>
    explained(part).map(([each, meaning]) => (meaning ? <abbr title={meaning}>{each}</abbr> : each));
  return <>{text.split("`").map((part, at) => (at % 2 ? <code>{part}</code> : words(part)))}</>;
}

/** A name such as `/encoder/layer.0/Add`, which wraps between its parts. */
export function Path({ name }: { name: string }) {
  return <>{name.split(/(?<=.[/._])(?=\D)/).map((part, at) => [at > 0 && <wbr />, part])}</>;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(microseconds: number): string {
  const [scale, unit] = microseconds >= 1e6 ? [1e6, "s"] : microseconds >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((microseconds / scale).toPrecision(3))} ${unit}`;
}

export function download(name: string, content: BlobPart, type: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

export function toBase64(data: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(data);
  });
}

/** Tells benchmarks and tests that the visible part of a step has been painted. */
export function markDrawn(): void {
  requestAnimationFrame(() => setTimeout(() => performance.mark("explorer:drawn")));
}
