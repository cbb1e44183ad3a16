import type { IndexRow } from "../../protocol";
import type { MarkedPiece } from "./overlay";

const HOPS = 3;
const MOST_NODES = 60;

/** What feeds a variable's node and what it feeds, within a few edges, gathered into one piece. */
export async function neighbourhood(
  index: IndexRow[],
  variable: number,
  load: (piece: number) => Promise<MarkedPiece>,
): Promise<MarkedPiece> {
  const rows = new Map(index.map((row) => [row.node, row]));
  const users = new Map<number, number[]>();
  for (const { node, sources } of index) {
    for (const source of sources) users.get(source)?.push(node) ?? users.set(source, [node]);
  }
  // A value that every layer reads is shown with its users, but is not followed as anybody's source.
  const sources = (id: number) => rows.get(id)?.sources.filter((each) => !rows.get(each)?.shared) ?? [];
  const centre = index.filter((row) => row.members.some(([id]) => id === variable)).map((row) => row.node);
  const near = new Set(centre);
  const hops = centre.some((id) => rows.get(id)?.shared) ? 1 : HOPS;
  for (const onward of [sources, (id: number) => users.get(id) ?? []]) {
    let rim = centre;
    for (let hop = 0; hop < hops; hop++) {
      rim = [...new Set(rim.flatMap(onward))].slice(0, MOST_NODES / HOPS / 2);
      for (const id of rim) near.add(id);
    }
  }
  const numbers = [...new Set([...near].map((id) => rows.get(id)?.piece ?? 0))].sort((a, b) => a - b);
  const pieces = await Promise.all(numbers.map(load));
  const owner = new Map(
    index.flatMap((row) => row.members.slice(0, 1).map(([id]) => [id, row.node] as const)),
  );
  const nodes = pieces
    .flatMap((piece) => piece.nodes)
    .filter((node) => near.has(node.id))
    .map((node) => ({
      ...node,
      regions: [],
      wires: node.wires.map((wire) => {
        const source = wire.source ?? (wire.style === "stub" ? owner.get(wire.variable ?? 0) : undefined);
        const [id, name] = rows.get(source ?? Number.NaN)?.members[0] ?? [];
        if (source === undefined) return wire;
        return near.has(source)
          ? { source, label: wire.label }
          : { text: name ?? "", style: "stub", variable: id };
      }),
    }));
  return { nodes, regions: [], entries: [], exits: [], details: [] };
}
