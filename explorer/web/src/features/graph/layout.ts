/** Lays out one piece with Graphviz, in a worker. Only sizes and positions go there, never text. */
import type { GraphRegion } from "../../protocol";
import { type Box, measure, titleWidth } from "./measure";
import type { MarkedPiece } from "./overlay";

const KEPT_LAYOUTS = 400;

export interface Placed extends Box {
  x: number;
  y: number;
}

export interface Laid {
  piece: MarkedPiece;
  width: number;
  height: number;
  nodes: Placed[];
  edges: { from: number; to: number | null; path: string; tip: [number, number] | null }[];
  regions: (GraphRegion & { x: number; y: number; width: number; height: number; title: number[] })[];
  entries: number[];
  exits: number[];
}

interface Output {
  bb: string;
  objects?: { name: string; pos?: string; bb?: string }[];
  edges?: { id: string; pos?: string }[];
}

interface Job {
  dot: string;
  wanted: () => boolean;
  done: (output: Output | null) => void;
  failed: (error: Error) => void;
}

const outputs = new Map<string, Output>();
const jobs: Job[] = [];
let worker: Worker | null = null;
let running: Job | undefined;

export function warmUp(): Worker {
  if (!worker) {
    worker = new Worker(URL.createObjectURL(new Blob([LAYOUT_WORKER], { type: "text/javascript" })));
    worker.onmessage = ({ data }) => finish(data.output ? JSON.parse(data.output) : null, data.error);
    worker.onerror = (event) => {
      worker = null;
      finish(null, event.message ?? "its worker did not start");
    };
  }
  return worker;
}

function finish(output: Output | null, error: string): void {
  const job = running;
  running = undefined;
  if (job && output) outputs.set(job.dot, output);
  if (outputs.size > KEPT_LAYOUTS) outputs.delete(outputs.keys().next().value as string);
  if (output) job?.done(output);
  else
    job?.failed(new Error(`Graphviz could not lay this graph out (${error}). The Text view still shows it.`));
  advance();
}

/** Equal pieces share one layout, and work that nobody wants any more is dropped. */
function advance(): void {
  while (!running && jobs.length) {
    const job = jobs.shift() as Job;
    if (outputs.has(job.dot) || !job.wanted()) job.done(outputs.get(job.dot) ?? null);
    else {
      running = job;
      warmUp().postMessage(job.dot);
    }
  }
}

function edgesOf(piece: MarkedPiece) {
  const names = new Map(piece.nodes.map((node, at) => [node.id, `n${at}`]));
  piece.entries.forEach((id, at) => void names.set(id, `i${at}`));
  const around = new Map(piece.nodes.map((node) => [node.id, node.regions ?? []]));
  const modules = new Set(piece.regions.flatMap((each) => (each.kind === "module" ? [each.id] : [])));
  // An edge into a module leaves a rank for each title, or its source would be pushed to the side.
  const ranks = (from: number, to: number) =>
    1 + (around.get(to)?.filter((id) => modules.has(id) && !around.get(from)?.includes(id)).length ?? 0);
  const inner = piece.nodes.flatMap((node, at) =>
    node.wires.flatMap((wire, slot) =>
      wire.source !== undefined && names.has(wire.source)
        ? [
            {
              from: wire.source,
              to: node.id as number | null,
              dot: `${names.get(wire.source)}->n${at}:p${slot}:n[minlen=${ranks(wire.source, node.id)}]`,
            },
          ]
        : [],
    ),
  );
  return [
    ...inner,
    ...piece.exits.map((id, at) => ({ from: id, to: null, dot: `${names.get(id)}->o${at}` })),
  ];
}

function toDot(piece: MarkedPiece, boxes: Box[]): string {
  const regions = new Map(piece.regions.map((region, at) => [region.id, at]));
  const declarations = boxes.map((box, at) => {
    const cells = (box.slots.length ? box.slots : [box]).map(
      (slot, position) =>
        `<td port="p${position}" fixedsize="true" width="${slot.width}" height="${box.height}"></td>`,
    );
    const node = `n${at}[label=<<table border="0" cellspacing="0" cellpadding="0"><tr>${cells.join("")}</tr></table>>]`;
    return (box.node.regions ?? []).reduceRight(
      (inside, id) => `subgraph cluster${regions.get(id)}{margin=8;${inside}}`,
      node,
    );
  });
  // A title is a node above the first of its region's own, so that edges are routed around it.
  const titles = piece.regions.map((region, at) => {
    const first = piece.nodes.findIndex((node) => node.regions?.includes(region.id));
    const around = piece.nodes[first]?.regions ?? [];
    const inner = around[around.indexOf(region.id) + 1];
    const title = `t${at}[shape=box,label="",fixedsize=true,width=${titleWidth(region) / 72},height=0.12]`;
    const nested = around
      .slice(0, around.indexOf(region.id) + 1)
      .reduceRight((inside, id) => `subgraph cluster${regions.get(id)}{${inside}}`, title);
    return `${nested};t${at}->${inner === undefined ? `n${first}` : `t${regions.get(inner)}`}[style=invis,weight=1]`;
  });
  // Edges to other pieces meet at the top and the bottom. `newrank` would ignore these two ranks.
  const ports = (prefix: string, rank: string, ids: number[]) =>
    ids.length ? `{rank=${rank};${ids.map((_, at) => `${prefix}${at}[shape=point,width=0]`).join(";")}}` : "";
  return `digraph{graph[nodesep=0.22,ranksep=0.36,fontsize=9];node[shape=plain];edge[arrowhead=none];
${ports("i", "source", piece.entries)}${[...declarations, ...titles].join(";")};${ports("o", "sink", piece.exits)}
${edgesOf(piece)
  .map((edge, at) => `${edge.dot}[id=${at}]`)
  .join(";")}}`;
}

function numbers(text: string | undefined): number[] {
  return (text ?? "0,0").split(",").map(Number);
}

function extent(bb: string | undefined) {
  const [left = 0, one = 0, right = 0, other = 0] = numbers(bb);
  return { x: left, y: Math.min(one, other), width: right - left, height: Math.abs(other - one) };
}

/** A type after a step stands under the type before it, since side by side the two are too wide to read. */
async function layOutSides(piece: MarkedPiece, wanted: () => boolean): Promise<Laid | null> {
  const [upper, lower] = await Promise.all(
    piece.regions.map((side) => {
      const nodes = piece.nodes.filter((node) => node.regions?.includes(side.id));
      return layOut({ ...piece, nodes, regions: [side] }, wanted);
    }),
  );
  if (!upper || !lower) return null;
  const width = Math.max(upper.width, lower.width);
  const above = moved(upper, (width - upper.width) / 2, 0);
  const below = moved(lower, (width - lower.width) / 2, upper.height);
  return {
    ...upper,
    piece,
    width,
    height: upper.height + lower.height,
    nodes: [...above.nodes, ...below.nodes],
    edges: [...above.edges, ...below.edges],
    regions: [...above.regions, ...below.regions],
  };
}

function moved({ nodes, edges, regions }: Laid, dx: number, dy: number) {
  const point = ([x = 0, y = 0]: number[]): [number, number] => [x + dx, y + dy];
  return {
    nodes: nodes.map((box) => ({ ...box, x: box.x + dx, y: box.y + dy })),
    edges: edges.map((edge) => ({
      ...edge,
      tip: edge.tip && point(edge.tip),
      path: edge.path.replace(/-?[\d.]+,-?[\d.]+/g, (pair) => point(numbers(pair)).join()),
    })),
    regions: regions.map((each) => ({ ...each, x: each.x + dx, y: each.y + dy, title: point(each.title) })),
  };
}

/** Resolves to null if, by its turn, the piece is no longer `wanted`. */
export async function layOut(piece: MarkedPiece, wanted: () => boolean): Promise<Laid | null> {
  if (piece.regions.length === 2 && piece.regions.every((each) => each.kind === "side"))
    return layOutSides(piece, wanted);
  const boxes = piece.nodes.map(measure);
  const dot = toDot(piece, boxes);
  const output = await new Promise<Output | null>((done, failed) => {
    jobs.push({ dot, wanted, done, failed });
    advance();
  });
  if (!output) return null;
  const objects = new Map(output.objects?.map((each) => [each.name, each]));
  const routes = new Map(output.edges?.map((each) => [Number(each.id), each.pos?.split(" ")]));
  const portX = (prefix: string, ids: number[]) =>
    ids.map((_, at) => numbers(objects.get(`${prefix}${at}`)?.pos)[0] ?? 0);
  return {
    piece,
    ...extent(output.bb),
    nodes: boxes.map((box, at) => {
      const [x = 0, y = 0] = numbers(objects.get(`n${at}`)?.pos);
      return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
    }),
    edges: edgesOf(piece).flatMap(({ from, to }, at) => {
      const points = routes.get(at);
      const tip = to === null ? null : (numbers(points?.at(-1)) as [number, number]);
      if (!points) return [];
      // A region can reach past the first or last rank, and an edge to another piece has to reach the border.
      const start = piece.entries.includes(from) ? `M${numbers(points[0])[0]},0L` : "M";
      const end = to === null ? `V${extent(output.bb).height}` : "";
      return [{ from, to, tip, path: `${start}${points[0]}C${points.slice(1).join(" ")}${end}` }];
    }),
    regions: piece.regions.map((region, at) => ({
      ...region,
      ...extent(objects.get(`cluster${at}`)?.bb),
      title: numbers(objects.get(`t${at}`)?.pos),
    })),
    entries: portX("i", piece.entries),
    exits: portX("o", piece.exits),
  };
}
