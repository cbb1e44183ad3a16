/** The size of a node and the place of everything on it. */

import type { GraphRegion } from "../../protocol";
import type { TextRun } from "../../ui/format";
import type { MarkedNode, MarkedOperand } from "./overlay";

export const PAD = 8;
export const ROW = 15;
export const STRIP = 17;
const LONGEST_TITLE = 34;
const LONGEST_NAME = 24;
const LONGEST_LINE = 46;
const LONGEST_CHIP = 16;
const MOST_CHIPS = 6;
const MONO = '11px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
const TITLE = "600 12px system-ui, sans-serif";
const OPERATOR = "11.5px system-ui, sans-serif";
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
  /** What the user calls the value. The operator is its `title`. */
  name: string;
  title: string;
  badge: string;
  /** Operands in order, along the top. Where all are plain edges, there is no strip. */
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
    if (span[0].length > room) return [...kept, [shorten(span[0], Math.max(room, 1)), "name", false]];
    kept.push(span);
    room -= span[0].length;
  }
  return kept;
}

/** Inside its module's box, a value needs only the end of its name. */
function nameOf({ known_as, origin, name }: MarkedNode): string {
  return origin && known_as?.endsWith(origin) ? origin : (known_as ?? name ?? "");
}

function linesOf(node: MarkedNode): Box["lines"] {
  const second: TextRun[] =
    node.known_as && node.name ? [[` ${shorten(node.name, 12, true)}`, "name", false]] : [];
  const lines = [{ spans: [...(node.annotation ?? []), ...second], style: "" }];
  if (node.was) lines.push({ spans: [["was ", "name", false], ...node.was], style: "was" });
  if (node.origin && node.origin !== nameOf(node))
    lines.push({ spans: [[shorten(node.origin, LONGEST_TITLE, true), "from", false]], style: "" });
  for (const note of node.notes ?? []) lines.push({ spans: [[note, "name", false]], style: "" });
  for (const mark of node.marks ?? [])
    lines.push({ spans: [[`▸ ${mark.text}`, `mark ${mark.tone}`, false]], style: "" });
  return lines.filter((line) => line.spans.length).map((line) => ({ ...line, spans: clip(line.spans) }));
}

function slotText(wire: MarkedOperand, crowded: boolean): string {
  const label = wire.label ? shorten(wire.label, 10) : "";
  if (wire.source !== undefined) return label;
  const text = crowded ? "·" : shorten(wire.text ?? "", LONGEST_CHIP, wire.variable !== undefined);
  return `${label ? `${label}: ` : ""}${wire.style === "stub" ? "↑" : ""}${text}`;
}

export function measure(node: MarkedNode): Box {
  const name = shorten(nameOf(node), LONGEST_NAME, true);
  const title = shorten(node.title, node.members ? LONGEST_TITLE : LONGEST_LINE);
  const badge = node.change ?? "";
  const lines = linesOf(node);
  const crowded = node.wires.filter((wire) => wire.source === undefined).length > MOST_CHIPS;
  const slots = node.wires.map((wire) => {
    const text = slotText(wire, crowded);
    return { wire, text, x: 0, width: textWidth(text) + 12 };
  });
  const plain = node.wires.every((wire) => wire.source !== undefined && !wire.label);
  const strip = plain ? 0 : STRIP;
  const needed = slots.reduce((sum, slot) => sum + slot.width, 0);
  const rows = [
    name ? textWidth(`${name} `, TITLE) + textWidth(title, OPERATOR) : textWidth(title, TITLE),
    ...lines.map((line) => textWidth(line.spans.map((span) => span[0]).join(""))),
  ];
  const badgeRow = Math.min(1, lines.length);
  const body = Math.max(...rows, (rows[badgeRow] ?? 0) + (badge ? textWidth(badge, BADGE) + 10 : 0));
  const spare = Math.ceil(Math.max(body + 2 * PAD - needed, 0) / (slots.length || 1));
  let x = 0;
  for (const slot of slots) {
    slot.x = x;
    slot.width += spare;
    x += slot.width;
  }
  return {
    node,
    name,
    title,
    badge,
    slots,
    strip,
    lines,
    width: x || body + 2 * PAD,
    height: strip + ROW * (1 + lines.length) + 9,
  };
}
