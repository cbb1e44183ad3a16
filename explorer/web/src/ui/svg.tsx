import { type ComponentChild, render } from "preact";
import { download } from "./format";
import themeStyle from "./theme.css";

const NOT_IN_XML = /[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** A drawing as a file that needs nothing else. `box` is its left, top, width and height. */
export function svgText(name: string, box: number[], style: string, content: ComponentChild): string {
  const holder = document.createElement("div");
  render(
    <svg
      class="themed"
      width={box[2]}
      height={box[3]}
      viewBox={box.join(" ")}
      style="background:#fff;height:auto"
    >
      <title>{name}</title>
      <style>{themeStyle + style}</style>
      {content}
    </svg>,
    holder,
  );
  const text = new XMLSerializer().serializeToString(holder.firstChild as Node);
  render(null, holder);
  return text.replace(NOT_IN_XML, "\ufffd");
}

export function SvgButton({ name, draw }: { name: string; draw: (() => string | Promise<string>) | null }) {
  return (
    <button
      type="button"
      title="Download this picture"
      disabled={!draw}
      onClick={async () => draw && download(`${name}.svg`, await draw(), "image/svg+xml")}
    >
      SVG
    </button>
  );
}
