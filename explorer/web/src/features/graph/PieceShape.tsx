import type { GraphNode } from "../../protocol";
import { spanClass, symbolClass } from "../../ui/format";
import { KINDS, TERMS } from "../../ui/glossary";
import type { Laid, Placed } from "./layout";
import { PAD, ROW, regionTitle, STRIP } from "./measure";

const CHIPS: Record<string, string> = {
  weight: ", a weight",
  constant: ", a constant",
  stub: ", which is computed further up. Click to go there",
};

export interface Interest {
  variable: number | null;
  matches: ReadonlySet<number>;
}

/** Clicks are handled once, on the canvas, through the data attributes. */
export function PieceShape({
  laid,
  interest,
  detailed,
}: {
  laid: Laid;
  interest: Interest;
  detailed: boolean;
}) {
  const isChosen = (node: GraphNode) =>
    interest.variable !== null && !!node.members?.includes(interest.variable);
  const chosen = laid.nodes.find((box) => isChosen(box.node))?.node.id;
  const gone = new Set(laid.nodes.filter((box) => box.node.change === "removed").map((box) => box.node.id));
  return (
    <>
      <g class="wiring">
        {laid.regions.map((region) => (
          <g class={`region ${region.kind}`} transform={`translate(${region.x},${region.y})`}>
            <title>{region.kind === "dataflow" ? TERMS["dataflow block"] : region.label}</title>
            <rect width={region.width} height={region.height} rx={8} />
            {detailed && (
              <text
                x={(region.title[0] ?? 0) - region.x}
                y={(region.title[1] ?? 0) - region.y + 4}
                text-anchor="middle"
              >
                {regionTitle(region)}
              </text>
            )}
          </g>
        ))}
        {laid.edges.map(({ from, to, path, tip }) => (
          <g
            class={`edge${from === chosen || to === chosen ? " near" : ""}${to !== null && gone.has(to) ? " gone" : ""}`}
          >
            <path d={path} />
            {detailed && tip && <path class="tip" d={`M${tip[0]},${tip[1] + 1}l-3,-6h6z`} />}
          </g>
        ))}
      </g>
      {laid.nodes.map((box) => (
        <NodeShape box={box} chosen={box.node.id === chosen} interest={interest} detailed={detailed} />
      ))}
    </>
  );
}

export function NodeShape({
  box,
  chosen,
  interest,
  detailed,
}: {
  box: Placed;
  chosen: boolean;
  interest: Interest;
  detailed: boolean;
}) {
  const { node, width, height, strip } = box;
  const classes = [
    "node",
    node.kind,
    node.change,
    chosen && "chosen",
    interest.matches.has(node.id) && "match",
  ];
  return (
    <g
      class={classes.filter(Boolean).join(" ")}
      transform={`translate(${box.x},${box.y})`}
      data-node={node.id}
      data-name={node.name}
    >
      <title>
        {[
          node.known_as,
          node.name && `${node.name} = ${node.title}`,
          node.name ? null : node.title,
          node.kind === "cast" && TERMS.match_cast,
          node.annotation?.map(([text]) => text).join(""),
          node.origin === node.known_as || node.origin,
          node.change && `${node.change}: ${KINDS[node.change]}`,
          node.callee && `Double-click to open ${node.callee}`,
        ]
          .filter((line) => line && line !== true)
          .join("\n")}
      </title>
      {chosen && <rect class="halo" x={-4} y={-4} width={width + 8} height={height + 8} rx={9} />}
      <rect
        class="body"
        width={width}
        height={height}
        rx={node.kind === "parameter" || node.kind === "return" ? 12 : 5}
      />
      {node.heat !== undefined && (
        <rect class="heat" width={width} height={height} rx={5} opacity={0.08 + 0.5 * node.heat} />
      )}
      {detailed && (
        <>
          {strip > 0 && <Slots box={box} variable={interest.variable} />}
          <text class="heading" x={PAD} y={strip + ROW}>
            {box.name && <tspan class="known">{box.name} </tspan>}
            <tspan class={`title${node.kind === "symbol" ? ` ${symbolClass(node.title)}` : ""}`}>
              {box.title}
            </tspan>
          </text>
          {box.badge && (
            <text class="badge" x={width - PAD + 2} y={strip + ROW * (box.lines.length ? 2 : 1)}>
              {box.badge}
            </text>
          )}
          {box.lines.map((line, at) => (
            <text class={`line ${line.style}`} x={PAD} y={strip + ROW * (at + 2)}>
              {line.spans.map((span) => (
                <tspan class={spanClass(span)}>{span[0]}</tspan>
              ))}
            </text>
          ))}
        </>
      )}
    </g>
  );
}

function Slots({ box, variable }: { box: Placed; variable: number | null }) {
  return (
    <>
      {box.slots.map(({ wire, text, x, width }, position) => (
        <g
          class={`slot ${wire.style ?? "port"}${wire.variable === variable ? " chosen" : ""}`}
          data-variable={wire.variable}
        >
          {wire.text !== undefined && (
            <title>{`Operand ${position} is ${wire.text}${CHIPS[wire.style ?? ""] ?? ""}.`}</title>
          )}
          {wire.text !== undefined && <rect x={x + 3} y={3} width={width - 6} height={STRIP - 3} rx={7} />}
          <text x={x + width / 2} y={STRIP - 3.5}>
            {text}
          </text>
        </g>
      ))}
    </>
  );
}
