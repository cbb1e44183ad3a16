import { useSignal } from "@preact/signals";
import type { AccessMap, GridCell } from "../../protocol";

const WARP = 32;
const MARGIN = 34;
const TOP = 14;
const SIDE = 10;
const GOLDEN_ANGLE = 137.5;

type Colouring = "thread" | "warp" | "unit";

/** Neighbouring threads get neighbouring hues, so that an orderly request is a rainbow. */
function colourOf(by: Colouring, thread: number, unit: number): string {
  const hue = {
    thread: ((thread % WARP) * 300) / WARP,
    warp: 215 + Math.floor(thread / WARP) * GOLDEN_ANGLE,
    unit: unit * GOLDEN_ANGLE,
  }[by];
  return `hsl(${hue} 70% 52%)`;
}

/** A buffer's elements above a block's threads. Pointing at either finds the other. */
export function AccessGrid({ map, verb }: { map: AccessMap; verb: string }) {
  const by = useSignal<Colouring>("thread");
  const pointed = useSignal<{ thread: number } | { cell: string } | null>(null);
  const { rows, columns, cells, threads, suspects } = map;
  const unitName = map.is_shared ? "bank" : "sector";
  const at = pointed.value;
  const lit = at
    ? cells.filter(({ name, threads: users }) =>
        "cell" in at ? name === at.cell : users.includes(at.thread),
      )
    : [];
  const litThreads = new Set(at && "thread" in at ? [at.thread] : lit.flatMap((cell) => cell.threads));
  const units = new Map(
    cells.flatMap(({ unit, threads: users }) => users.map((thread) => [thread, unit] as const)),
  );
  const warps = Math.ceil(threads.length / WARP);
  const listed = (names: (string | undefined)[]) =>
    names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
  const who = listed([...litThreads].map((thread) => threads[thread]));
  const what = listed(lit.map(({ name, unit }) => `${name} in ${unitName} ${unit}`));
  const axis = (values: number[], every: number, draw: (value: number, at: number) => preact.JSX.Element) =>
    values.map(
      (value, at) =>
        (at % every === 0 || (every < 5 && value !== (values[at - 1] ?? 0) + 1 && at % 2 === 0)) &&
        draw(value, at),
    );

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: WARP, ArrowUp: -WARP }[event.key];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation();
    const thread = at && "thread" in at ? at.thread + step : 0;
    pointed.value = { thread: Math.max(0, Math.min(thread, threads.length - 1)) };
  }

  const square = ({ row, column, name, unit, threads: users, state }: GridCell, isLit: boolean) => (
    <rect
      class={`cell ${state} ${users.length ? "" : "idle"} ${isLit ? "lit" : ""}`}
      data-name={name}
      x={column * SIDE}
      y={row * SIDE}
      width={SIDE}
      height={SIDE}
      fill={users.length ? colourOf(by.value, users[0] ?? 0, unit) : undefined}
      onPointerEnter={() => (pointed.value = { cell: name })}
    />
  );
  const frame = (across: number, down: number) => ({
    viewBox: `${-MARGIN} ${-TOP} ${across * SIDE + MARGIN + 2} ${down * SIDE + TOP + 2}`,
    style: { maxWidth: `${(across * SIDE + MARGIN) * 1.2}px` },
    onPointerLeave: () => (pointed.value = null),
  });
  const lines = (across: number, down: number) =>
    Array.from({ length: across + 1 }, (_, x) => `M${x * SIDE},0V${down * SIDE}`).join("") +
    Array.from({ length: down + 1 }, (_, y) => `M0,${y * SIDE}H${across * SIDE}`).join("");

  return (
    <figure class="access">
      <figcaption>
        <span>
          <b>{verb}</b> <code>{map.buffer}</code>: {map.summary}
        </span>
        <label>
          Colour by{" "}
          <select value={by.value} onChange={(event) => (by.value = event.currentTarget.value as Colouring)}>
            <option value="thread">thread</option>
            <option value="warp">warp</option>
            <option value="unit">{unitName}</option>
          </select>
        </label>
      </figcaption>
      <output>
        {at
          ? `${who || "No thread"} → ${what || "nothing"}`
          : `The threads of ${map.block}, a warp to a row. Point at one, or at an element.`}
      </output>
      <svg
        class="warps"
        role="img"
        aria-label="Threads"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: its threads are chosen by keyboard
        tabIndex={0}
        onKeyDown={onKeyDown}
        {...frame(WARP, warps)}
      >
        {axis([...Array(warps).keys()], 2, (warp) => (
          <text x={-4} y={warp * SIDE + 8} text-anchor="end">
            w{warp}
          </text>
        ))}
        {threads.map((name, thread) => (
          <circle
            class={`${units.has(thread) ? "" : "idle"} ${suspects.includes(thread) ? "hazard" : ""} ${litThreads.has(thread) ? "lit" : ""}`}
            data-name={name}
            cx={((thread % WARP) + 0.5) * SIDE}
            cy={(Math.floor(thread / WARP) + 0.5) * SIDE}
            r={SIDE / 2 - 0.6}
            fill={units.has(thread) ? colourOf(by.value, thread, units.get(thread) ?? 0) : undefined}
            onPointerEnter={() => (pointed.value = { thread })}
          />
        ))}
      </svg>
      <svg class="elements" role="img" aria-label="Elements" {...frame(columns.length, rows.length)}>
        <path class="ruled" d={lines(columns.length, rows.length)} />
        {axis(columns, 8, (column, at) => (
          <text x={at * SIDE} y={-4}>
            {column}
          </text>
        ))}
        {axis(rows, 4, (row, at) => (
          <text x={-4} y={at * SIDE + 8} text-anchor="end">
            {row}
          </text>
        ))}
        {cells.map((cell) => square(cell, false))}
        {cells
          .filter((cell) => cell.state || lit.includes(cell))
          .map((cell) => square(cell, lit.includes(cell)))}
      </svg>
      <p class="quiet">
        {map.is_shared && "A row is 128 bytes, so a column is in one bank. "}
        {cells.some((cell) => !cell.threads.length && !cell.state) &&
          "Grey elements are moved with a sector, and not used. "}
        {suspects.length > 0 && "What is ringed is in the hazard."}
      </p>
    </figure>
  );
}
