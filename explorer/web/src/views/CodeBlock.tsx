import { useMemo } from "preact/hooks";
import { Highlighted } from "./highlight";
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
  return (
    <Scroller
      count={lines.length}
      label="Code"
      row={(at) => (
        <div class="line" key={at}>
          <span class="gutter">{at + 1}</span>
          {python ? <Highlighted line={lines[at] ?? ""} quiet={quiet} /> : lines[at]}
        </div>
      )}
    />
  );
}
