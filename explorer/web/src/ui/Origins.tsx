import { batch, useSignal } from "@preact/signals";
import { useStore } from "../core/store";
import type { OriginRow, SourceBinding } from "../protocol";
import { Path } from "./format";
import { Highlighted } from "./highlight";

const MOST_NAMES = 4;
const FIRST_SOURCES = 6;

/** Where in the user's model something comes from. A name or a line leads to all the values that it makes. */
export function Origins({ rows }: { rows: OriginRow[] }) {
  const store = useStore();
  const find = (words: string) =>
    batch(() => {
      store.query.value = words;
      if (store.mode.value !== "kernels") return;
      store.selection.set(null);
      store.navigate({ mode: "graph", function: null, step: 0 });
    });
  return (
    <div class="origins">
      {rows.map(({ names, operators, file, position, code }) => (
        <div class="origin">
          {names.slice(0, MOST_NAMES).map((name) => (
            <button
              type="button"
              class="link"
              title={`Find the values of ${name}`}
              onClick={() => find(name)}
            >
              <Path name={name} />
            </button>
          ))}
          <span class="quiet">
            {names.length > MOST_NAMES && `and ${names.length - MOST_NAMES} more · `}
            <Path name={operators.join(", ")} />
          </span>
          {position && (
            <button
              type="button"
              class="source-line"
              title={`${file}\nFind the values that this line makes`}
              onClick={() => find(`(${position})`)}
            >
              <span class="link">{position}</span>
              {code && (
                <code>
                  <Highlighted line={code} />
                </code>
              )}
            </button>
          )}
        </div>
      ))}
    </div>
  );
}

/** The input's operators that something was made from. There are `more` than these. */
export function Sources({ sources, more = 0 }: { sources: SourceBinding[]; more?: number }) {
  const store = useStore();
  const opened = useSignal<SourceBinding[] | null>(null);
  const shown = opened.value === sources ? sources : sources.slice(0, FIRST_SOURCES);
  return (
    <div class="chips">
      {shown.map((source) => (
        <button type="button" title={`Go to ${source.name} in the input`} onClick={() => store.point(source)}>
          {source.title} <span class="quiet">{source.name}</span>
        </button>
      ))}
      {shown.length < sources.length ? (
        <button type="button" class="link" onClick={() => (opened.value = sources)}>
          and {sources.length - shown.length + more} more
        </button>
      ) : (
        more > 0 && <span class="quiet">and {more} more</span>
      )}
    </div>
  );
}
