import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useStore } from "../../core/store";
import { type TreeRow, visibleRows } from "../../core/tree";
import { counted, duration } from "../../ui/format";
import { find } from "../search";

const MOST_INDENTS = 4;

/** Every pass, with its time. It drops down from the step's name. */
export function PassTree({ onClose }: { onClose: () => void }) {
  const store = useStore();
  const [steps, index] = [store.steps.value, store.index.value];
  const query = useSignal("");
  const element = useRef<HTMLElement>(null);
  const all = steps.map((step, index) => ({ index, step, hasChildren: false, open: false }));
  const rows = query.value.trim()
    ? find(query.value, all, ({ step }) => `${step.name} ${step.label} ${step.purpose ?? ""}`)
    : visibleRows(steps, store.toggled.value, index);

  useLayoutEffect(() => {
    const tree = element.current as HTMLElement;
    const [list, row] = [".rows", "[aria-current=true]"].map((each) => tree.querySelector<HTMLElement>(each));
    if (list && row) list.scrollTop = row.offsetTop - list.clientHeight / 2;
    tree.querySelector("input")?.focus({ preventScroll: true });
    const outside = (event: Event) =>
      event.composedPath().some((each) => each === tree || each === tree.previousElementSibling) || onClose();
    document.addEventListener("pointerdown", outside, true);
    return () => document.removeEventListener("pointerdown", outside, true);
  }, []);

  function choose(step: number) {
    store.go(step);
    onClose();
  }

  function onKeyDown(event: KeyboardEvent) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [...(element.current?.querySelectorAll<HTMLElement>("input, .pass > :last-child") ?? [])];
    const at = stops.indexOf(event.target as HTMLElement);
    const named = rows.find(({ step }) =>
      step.label.toLowerCase().includes(query.value.trim().toLowerCase()),
    );
    if (event.key === "Escape") onClose();
    else if (direction) stops[at + direction]?.focus();
    else if (event.key === "Enter" && !at && rows[0] && query.value) choose((named ?? rows[0]).index);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <nav class="passes" aria-label="Passes" ref={element} onKeyDown={onKeyDown}>
      <input
        type="search"
        aria-label="Find a step"
        placeholder="Find a pass by its name or its purpose"
        value={query}
        onInput={(event) => (query.value = event.currentTarget.value)}
      />
      <div class="rows">
        {rows.map((row, at) => (
          <>
            {row.step.caption && row.step.phase !== rows[at - 1]?.step.phase && <h2>{row.step.phase}</h2>}
            <PassRow key={row.index} row={row} choose={choose} />
          </>
        ))}
        {!rows.length && <p class="empty">No pass matches.</p>}
      </div>
    </nav>
  );
}

function PassRow({ row, choose }: { row: TreeRow; choose: (step: number) => void }) {
  const store = useStore();
  const { step, index } = row;
  const [counts, current] = [store.counts.of(index), index === store.index.value];
  const [kind, count] = Object.entries(counts?.changes ?? {})[0] ?? [];
  const folded = step.folded && `${step.folded} passes of its own builds are folded away.`;

  function toggle() {
    const toggled = new Set(store.toggled.value);
    if (!toggled.delete(index)) toggled.add(index);
    store.toggled.value = toggled;
    const inside = store.steps.value.slice(index + 1, store.index.value + 1);
    if (row.open && inside.length && inside.every((each) => each.depth > step.depth)) store.go(index);
  }

  return (
    <div
      class={`pass${step.changed || index === 0 ? "" : " idle"}${step.error ? " failed" : ""}${row.open ? " open" : ""}`}
      style={{ paddingLeft: `${Math.min(step.depth, MOST_INDENTS) * 10}px` }}
      aria-current={current}
    >
      {row.hasChildren ? (
        <button
          type="button"
          class="twist"
          aria-label={`Parts of ${step.name}`}
          aria-expanded={row.open}
          onClick={toggle}
        >
          {row.open ? "▾" : "▸"}
        </button>
      ) : (
        <span class="twist" />
      )}
      <button
        type="button"
        tabIndex={current ? 0 : -1}
        title={[step.name, step.purpose, counts?.summary, folded].filter(Boolean).join("\n")}
        onClick={() => choose(index)}
      >
        <span class="label">{step.label}</span>
        {step.error && <span class="kind bad">failed</span>}
        {!!counts?.findings && <span class="kind finding">{counted(counts.findings, "finding")}</span>}
        {!row.open && !step.caption && (kind || !!counts?.functions) && (
          <span class={`kind ${kind ?? ""}`}>
            {kind ? `${count} ${kind}` : counted(counts?.functions ?? 0, "function")}
          </span>
        )}
        {index > 0 && (
          <small>{step.seconds < 0.001 ? "<1 ms" : duration(Math.round(step.seconds * 1e3) * 1e3)}</small>
        )}
      </button>
    </div>
  );
}
