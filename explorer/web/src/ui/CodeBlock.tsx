import { useMemo } from "preact/hooks";
import { Highlighted, shownText } from "./highlight";
import { Scroller } from "./Scroller";

export function CodeBlock({
  code,
  python = false,
  quiet = false,
}: {
  code: string;
  python?: boolean;
  quiet?: boolean;
}) {
  const lines = useMemo(() => code.split("\n"), [code]);
  const texts = useMemo(() => lines.map((line) => [python ? shownText(line, quiet) : line]), [lines, quiet]);
  return (
    <Scroller
      texts={texts}
      label="Code"
      row={(at) => (
        <div class="line">
          <span class="gutter">{at + 1}</span>
          <span>{python ? <Highlighted line={lines[at] ?? ""} quiet={quiet} /> : lines[at]}</span>
        </div>
      )}
    />
  );
}
