/** The size of a node and the place of everything on it. */
import { SIGNS, type TextRun } from "../format";
import type { GraphRegion } from "../protocol";
import type { MarkedNode, MarkedOperand } from "./overlay";

export const PAD = 8;
export const ROW = 15;
export const STRIP = 17;
const LONGEST_TITLE = 34;
const LONGEST_LINE = 46;
const LONGEST_CHIP = 16;
const MOST_CHIPS = 6;
const MONO = '11px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
const TITLE = "600 12px system-ui, sans-serif";
const REGION = "600 10.5px system-ui, sans-serif";
const BADGE = "600 10px system-ui, sans-serif";

export interface Slot {
  wire: MarkedOperand;
  text: string;
  x: number;
  width: number;
}

export interface Box {
  node: MarkedNode;
  width: number;
  height: number;
  title: string;
  badge: string;
  /** Operands in order, along the top. With one plain edge there is nothing to tell apart, and no strip. */
  slots: Slot[];
  strip: number;
  lines: { spans: TextRun[]; style: string }[];
}

let context: CanvasRenderingContext2D | null = null;
const widths = new Map<string, number>();

function textWidth(text: string, font = MONO): number {
  let width = widths.get(font + text);
  if (width === undefined) {
    context ??= document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
    context.font = font;
    width = Math.ceil(context.measureText(text).width);
    widths.set(font + text, width);
  }
  return width;
}

export function regionTitle(region: GraphRegion): string {
  return region.kind === "lens"
    ? region.label
    : shorten(region.label, LONGEST_TITLE, region.kind === "module");
}

export function titleWidth(region: GraphRegion): number {
  return textWidth(regionTitle(region), REGION);
}

export function shorten(text: string, most: number, keepEnd = false): string {
  if (text.length <= most) return text;
  return keepEnd ? `…${text.slice(1 - most)}` : `${text.slice(0, most - 1)}…`;
}

function clip(spans: TextRun[]): TextRun[] {
  let room = LONGEST_LINE;
  const kept: TextRun[] = [];
  for (const span of spans) {
    if (span[0].length > room) return [...kept, [shorten(span[0], Math.max(room, 1)), span[1], false]];
    kept.push(span);
    room -= span[0].length;
  }
  return kept;
}

function linesOf(node: MarkedNode): Box["lines"] {
  const name: TextRun[] =
    node.name && node.kind !== "parameter"
      ? [[`${shorten(node.name, 20, true)}${node.annotation ? " " : ""}`, "name", false]]
      : [];
  const lines = [{ spans: [...name, ...(node.annotation ?? [])], style: "" }];
  if (node.was) lines.push({ spans: [["was ", "name", false], ...node.was], style: "was" });
  if (node.origin)
    lines.push({ spans: [[shorten(node.origin, LONGEST_TITLE, true), "from", false]], style: "" });
  for (const note of node.notes ?? []) lines.push({ spans: [[note, "name", false]], style: "" });
  for (const mark of node.marks ?? [])
    lines.push({ spans: [[`▸ ${mark.text}`, `mark ${mark.tone}`, false]], style: "" });
  return lines.filter((line) => line.spans.length).map((line) => ({ ...line, spans: clip(line.spans) }));
}

function slotText(wire: MarkedOperand, position: number, crowded: boolean): string {
  const label = wire.label ? shorten(wire.label, 10) : "";
  if (wire.source !== undefined) return label || `${position}`;
  const text = crowded ? "·" : shorten(wire.text ?? "", LONGEST_CHIP, wire.variable !== undefined);
  return `${label ? `${label}: ` : ""}${wire.style === "stub" ? "↑" : ""}${text}`;
}

export function measure(node: MarkedNode): Box {
  const title = shorten(
    (node.kind === "parameter" && node.name) || node.title,
    node.members ? LONGEST_TITLE : LONGEST_LINE,
  );
  const badge = node.change
    ? `${SIGNS[node.change]}${node.annotation && node.change !== "rewritten" ? ` ${node.change}` : ""}`
    : "";
  const lines = linesOf(node);
  const crowded = node.wires.filter((wire) => wire.source === undefined).length > MOST_CHIPS;
  const slots = node.wires.map((wire, position) => {
    const text = slotText(wire, position, crowded);
    return { wire, text, x: 0, width: textWidth(text) + 12 };
  });
  const plain = node.wires.every((wire) => wire.source !== undefined && !wire.label);
  const strip = plain && (node.wires.length < 2 || !node.members) ? 0 : STRIP;
  const needed = slots.reduce((sum, slot) => sum + slot.width, 0);
  const heading = textWidth(title, TITLE) + (badge ? textWidth(badge, BADGE) + 10 : 0);
  const body = Math.max(
    heading,
    ...lines.map((line) => textWidth(line.spans.map((span) => span[0]).join(""))),
  );
  const spare = Math.ceil(Math.max(body + 2 * PAD - needed, 0) / (slots.length || 1));
  let x = 0;
  for (const slot of slots) {
    slot.x = x;
    slot.width += spare;
    x += slot.width;
  }
  return {
    node,
    title,
    badge,
    slots,
    strip,
    lines,
    width: x || body + 2 * PAD,
    height: strip + ROW * (1 + lines.length) + 9,
  };
}
