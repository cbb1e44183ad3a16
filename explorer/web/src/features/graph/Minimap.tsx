import { useMemo } from "preact/hooks";
import type { GraphLayout } from "./GraphLayout";
import type { Viewport } from "./Viewport";

const WIDTH = 32;
/** The zoom buttons are below it. */
const LEFT_FREE = 96;
const MOST_ROWS_IN_DETAIL = 12;
const MOST_BLOCKS = 200;

/** The whole column, squeezed to the canvas's height. It appears when that does not all fit. */
export function Minimap({ viewport, layout }: { viewport: Viewport; layout: GraphLayout }) {
  const stack = layout.stack.value;
  const camera = viewport.camera.value;
  const tall = Math.max(viewport.size.value.height - LEFT_FREE, 40);
  const scale = tall / stack.height;
  const marks = useMemo(() => {
    const across = Math.min((WIDTH - 6) / stack.width, 0.07);
    const stride = Math.ceil(stack.rows.length / MOST_BLOCKS);
    return stack.rows.map((row, at) => {
      if (row.laid && stack.rows.length <= MOST_ROWS_IN_DETAIL) {
        const left = (WIDTH - row.laid.width * across) / 2;
        return row.laid.nodes.map((box) => (
          <rect
            class={box.node.change}
            x={left + box.x * across}
            y={(row.top + box.y) * scale}
            width={box.width * across}
            height={Math.max(box.height * scale, 1)}
          />
        ));
      }
      const kind = layout.graph.pieces[row.piece]?.changed ? "block rewritten" : "block";
      return at % stride ? null : (
        <rect
          class={kind}
          x={7}
          y={row.top * scale}
          width={WIDTH - 14}
          height={Math.max(row.height * scale * stride - 1, 1)}
        />
      );
    });
  }, [stack, tall]);
  if (stack.height * camera.k < viewport.size.value.height * 1.3) return null;

  function jump(event: PointerEvent) {
    const map = event.currentTarget as SVGSVGElement;
    if (event.type === "pointerdown") map.setPointerCapture(event.pointerId);
    if (event.buttons) viewport.centre((event.clientY - map.getBoundingClientRect().top) / scale);
  }

  return (
    <svg
      class="minimap"
      width={WIDTH}
      height={tall}
      aria-hidden="true"
      onPointerDown={jump}
      onPointerMove={jump}
    >
      {marks}
      <rect
        class="window"
        x={1}
        y={camera.invertY(0) * scale}
        width={WIDTH - 2}
        height={Math.max((viewport.size.value.height / camera.k) * scale, 4)}
      />
    </svg>
  );
}
