import type { ComponentChild } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type * as P from "../../protocol";
import { TERMS } from "../../ui/glossary";
import { loopName } from "./pictureSvg";

const WIDE_LANE = 22;
const NARROW_LANE = 15;
const MOST_PINNED = 7;
const MOST_WIDE_LANES = 9;

const ROLES: Record<string, string> = {
  block: ", and each is a block of GPU threads",
  thread: ", and each is a GPU thread",
  virtual: ", which one thread interleaves",
  serial: ", one after another",
};

interface Props {
  picture: P.Picture;
  chosen: string | null;
  onChoose: (row: P.PictureRow) => void;
  /** What goes at the end of a row. Without `lanes`, that is all that is beside it. */
  beside?: (row: P.PictureRow) => ComponentChild;
  classOf?: (row: P.PictureRow) => string;
  lanes?: boolean;
  label?: string;
}

/** Loops nest on the left. On the right each buffer has a lane, and data moves across them. */
export function Picture({
  picture,
  chosen,
  onChoose,
  beside,
  classOf,
  lanes = true,
  label = "The kernel's loops and buffers",
}: Props) {
  const element = useRef<HTMLDivElement>(null);
  const { buffers, rows } = picture;
  const lane = buffers.length > MOST_WIDE_LANES ? NARROW_LANE : WIDE_LANE;
  useLayoutEffect(() => {
    const box = element.current;
    const target =
      box?.querySelector<HTMLElement>("[aria-current=true]") ??
      box?.querySelector<HTMLElement>(".is-changed");
    if (!box || !target) return;
    const head = box.querySelector<HTMLElement>("header.pinned")?.offsetHeight ?? 0;
    const top = target.offsetTop - head;
    if (top < box.scrollTop || target.offsetTop + target.offsetHeight > box.scrollTop + box.clientHeight)
      box.scrollTop = top - (box.clientHeight - head) / 3;
  }, [chosen, picture]);

  function onKeyDown(event: KeyboardEvent) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const row = direction && rows[rows.findIndex((each) => each.label === chosen) + direction];
    if (!direction) return;
    event.preventDefault();
    if (row) onChoose(row);
  }

  const roles: string[] = [];
  return (
    <section
      class="picture"
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: its rows are chosen by keyboard
      tabIndex={0}
      ref={element}
      onKeyDown={onKeyDown}
    >
      {lanes && <Heads buffers={buffers} lane={lane} />}
      {rows.map((row) => {
        const { label, kind, depth, text, loops, block, count, reads, writes, change } = row;
        roles.length = depth;
        const guides = roles.map((role) => <i class={`guide ${role}`} />);
        roles.push(loops.at(-1)?.role ?? "guard");
        const isChanged = change || loops.some((loop) => loop.changed);
        return (
          <div
            key={label}
            class={`statement is-${kind} ${change ?? ""} ${isChanged ? "is-changed" : ""} ${classOf?.(row) ?? ""}`}
            data-name={label}
            aria-current={label === chosen}
            onPointerUp={() => onChoose(row)}
          >
            {guides}
            <span class="what">
              {loops.map(({ name, extent, role, binding, changed }) => (
                <span
                  class={`loop ${role} ${changed ? "is-new" : ""}`}
                  title={`The loop ${name} has ${extent} iterations${ROLES[role] ?? ""}.`}
                >
                  {loopName({ name, extent, role, binding, changed })} <b>{extent}</b>
                  {role === "marked" && <small> {binding}</small>}
                </span>
              ))}
              {text && (
                <code title={kind === "barrier" ? TERMS.barrier : block && `In the block ${block}`}>
                  {text}
                </code>
              )}
              {count > 1 && <span class="count">{count} times</span>}
              {isChanged && <span class="kind">{change ?? "changed"}</span>}
            </span>
            {beside?.(row)}
            {lanes && <Move buffers={buffers} lane={lane} reads={reads} writes={writes} />}
          </div>
        );
      })}
    </section>
  );
}

function Heads({ buffers, lane }: { buffers: P.PictureBuffer[]; lane: number }) {
  const places = Map.groupBy(buffers, (buffer) => buffer.place);
  return (
    <header class={buffers.length > MOST_PINNED ? "" : "pinned"}>
      <p class="key quiet">
        Each buffer has a lane. <span>○ reads it</span> <span>● writes it</span>
      </p>
      <ol class="names">
        {buffers.toReversed().map(({ name, type, place, change }, at) => (
          <li class={`${place} ${change ?? ""}`} style={{ paddingRight: `${(at + 0.5) * lane}px` }}>
            <code title={`${name}: ${type}, in ${place} memory`}>
              {change && <span class="kind">{change} </span>}
              <b>{name}</b> {type}
            </code>
            <small>{places.get(place)?.at(-1)?.name === name && place}</small>
            <i style={{ height: `${(buffers.length - at - 0.5) * 15 + 18}px` }} />
          </li>
        ))}
      </ol>
    </header>
  );
}

interface MoveProps {
  buffers: P.PictureBuffer[];
  lane: number;
  reads: number[];
  writes: number[];
}

function Move({ buffers, lane, reads, writes }: MoveProps) {
  const x = (at: number) => (at + 0.5) * lane;
  const all = [...reads, ...writes];
  const names = (positions: number[]) => positions.map((at) => buffers[at]?.name).join(", ");
  return (
    <span class="lanes-of" style={{ width: `${buffers.length * lane}px` }}>
      {buffers.map(({ place }) => (
        <i class={place} />
      ))}
      {all.length > 0 && (
        <svg viewBox={`0 -9 ${buffers.length * lane} 18`} role="img">
          <title>
            {[reads.length && `reads ${names(reads)}`, writes.length && `writes ${names(writes)}`]
              .filter(Boolean)
              .join("; ")}
          </title>
          {writes.length > 0 && <path class="wire" d={`M${x(Math.min(...all))},0H${x(Math.max(...all))}`} />}
          {writes.flatMap((to) =>
            [-1, 1].map(
              (side) =>
                reads.some((from) => Math.sign(from - to) === side) && (
                  <path class="head" d={`M${x(to) + side * 4},0l${side * 6},-3.5v7z`} />
                ),
            ),
          )}
          {reads.map((at) => (
            <circle class="read" cx={x(at)} r={writes.includes(at) ? 6 : 3.5} />
          ))}
          {writes.map((at) => (
            <circle class="written" cx={x(at)} r={3.5} />
          ))}
        </svg>
      )}
    </span>
  );
}
