import type { GraphNode, GraphPiece, GraphRegion, Operand, Reading } from "../../protocol";
import type { TextRun } from "../../ui/format";

export type MarkedOperand = Operand & { label?: string };
export type MarkedNode = Omit<GraphNode, "wires"> & {
  wires: MarkedOperand[];
  marks?: Reading["marks"];
  heat?: number;
};
export type MarkedPiece = Omit<GraphPiece, "nodes"> & { nodes: MarkedNode[] };

/** Puts a lens's marks and regions on pieces, ahead of layout, so that nodes make room for them. */
export function overlayOf(reading: Reading | null): (piece: GraphPiece) => MarkedPiece {
  if (!reading) return (piece) => piece;
  const marks = Map.groupBy(reading.marks, (mark) => mark.variable);
  const regions = new Map<number, GraphRegion>();
  reading.regions.forEach(({ label, variables }, at) => {
    const region = { id: 1e9 + at, kind: "lens", label };
    for (const variable of variables) regions.set(variable, region);
  });
  return (whole) => {
    const piece = regions.size ? withoutModules(whole) : whole;
    const used = new Set<GraphRegion>();
    const nodes = piece.nodes.map((node): MarkedNode => {
      const own = [...new Set([node.id, node.members?.[0] ?? node.id])];
      const found = own.flatMap((id) => marks.get(id) ?? []);
      const labels = found.find((mark) => mark.inputs.length === node.wires.length)?.inputs;
      // Regions must nest, so a lens's goes only around nodes that are in no inner one.
      const inner = piece.regions.some((each) => each.kind !== "dataflow" && node.regions?.includes(each.id));
      const region = inner ? undefined : regions.get(node.id);
      if (region) used.add(region);
      return {
        ...node,
        marks: found.slice(0, 4),
        heat: found.find((mark) => mark.heat !== null)?.heat ?? undefined,
        wires: labels ? node.wires.map((wire, at) => ({ ...wire, label: labels[at] })) : node.wires,
        regions: region ? [...(node.regions ?? []), region.id] : node.regions,
      };
    });
    return { ...piece, nodes, regions: [...piece.regions, ...used] };
  };
}

/** A lens's regions may cut across modules, and are what the user has asked to see. */
function withoutModules(piece: GraphPiece): GraphPiece {
  const regions = piece.regions.filter((each) => each.kind !== "module");
  const kept = (id: number) => regions.some((each) => each.id === id);
  return {
    ...piece,
    regions,
    nodes: piece.nodes.map((node) => ({ ...node, regions: node.regions?.filter(kept) })),
  };
}

/** A piece as its step left it, without the marks of what that step did. */
export function unmarked(piece: GraphPiece): GraphPiece {
  const gone = new Set(piece.nodes.flatMap((node) => (node.change === "removed" ? [node.id] : [])));
  const nodes = piece.nodes
    .filter((node) => !gone.has(node.id))
    .map(({ change, was, annotation, ...node }) => ({
      ...node,
      annotation: annotation?.map(([text, role]): TextRun => [text, role, false]),
    }));
  const regions = piece.regions.filter(({ id }) => nodes.some((node) => node.regions?.includes(id)));
  return { ...piece, nodes, regions, exits: piece.exits.filter((id) => !gone.has(id)) };
}
