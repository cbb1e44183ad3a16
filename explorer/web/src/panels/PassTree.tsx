import { signal } from "@preact/signals";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { duration, SIGNS } from "../format";
import type { Counts } from "../protocol";
import { useStore } from "../state/store";
import { type TreeRow, visibleRows } from "../state/tree";

const FIRST_COUNT_AFTER = 400;
const MOST_INDENTS = 4;

export function PassTree() {
  const store = useStore();
  const [overview, branch, index] = [store.overview.value, store.branch.value, store.index.value];
  const rows = visibleRows(store.steps.value, store.toggled.value, index);
  const counts = useMemo(() => signal<Record<number, Counts>>({}), [branch?.id]);
  const list = useRef<HTMLDivElement>(null);

  // One at a time, so that a request for what is on screen never waits behind many of these.
  useEffect(() => {
    let stopped = false;
    const timer = setTimeout(async () => {
      for (const { index: step } of rows.filter((each) => !each.open && !counts.value[each.index])) {
        // A badge whose answer fails is left out. Going to its step says why.
        const found =
          !stopped &&
          branch &&
          (await store.answers.fetch("GetCounts", { branch: branch.id, step }).catch(() => null));
        if (found) counts.value = { ...counts.value, [step]: found };
      }
    }, FIRST_COUNT_AFTER);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [counts, rows.length, index]);

  useEffect(() => {
    const [box, row] = [list.current, list.current?.querySelector<HTMLElement>("[aria-current=true]")];
    if (
      box &&
      row &&
      (row.offsetTop < box.scrollTop || row.offsetTop + 24 > box.scrollTop + box.clientHeight)
    ) {
      box.scrollTop = row.offsetTop - box.clientHeight / 2;
    }
  }, [index, branch?.id]);

  function switchTo(name: string) {
    store.toggled.value = new Set();
    const length = overview?.branches.find((each) => each.name === name)?.steps.length ?? 1;
    store.navigate({ branch: name, step: Math.min(index, length - 1) });
  }

  return (
    <nav class="passes" aria-label="Passes">
      <h2 title={branch?.title}>
        {branch?.title} <small>{branch?.target}</small>
      </h2>
      {overview && overview.branches.length > 1 && (
        <select
          aria-label="Branch"
          value={branch?.name}
          onChange={(event) => switchTo(event.currentTarget.value)}
        >
          {overview.branches.map((each) => (
            <option>{each.name}</option>
          ))}
        </select>
      )}
      <div class="rows" ref={list}>
        {rows.map((row) => (
          <PassRow key={row.index} row={row} current={row.index === index} counts={counts.value[row.index]} />
        ))}
      </div>
      <button type="button" class="link legend" onClick={() => (store.dialog.value = "keys")}>
        What ↻ ▽ ƒ and ! mean
      </button>
    </nav>
  );
}

function PassRow({ row, current, counts }: { row: TreeRow; current: boolean; counts: Counts | undefined }) {
  const store = useStore();
  const { step, index } = row;
  const { functions = 0, changes = {}, findings = 0 } = counts ?? {};
  const [kind, count] = Object.entries(changes)[0] ?? (functions ? ["functions", functions] : []);
  const summary = [
    ...Object.entries(changes).map(([name, number]) => `${SIGNS[name]} ${number} ${name}`),
    ...(functions ? [`ƒ ${functions} function${functions > 1 ? "s" : ""} changed`] : []),
    ...(findings ? [`! ${findings} finding${findings > 1 ? "s" : ""}`] : []),
  ];
  const folded = step.folded ? [`${step.folded} passes of its own builds are folded away`] : [];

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
      style={{ paddingLeft: `${Math.min(step.depth, MOST_INDENTS) * 6}px` }}
      aria-current={current}
    >
      {row.hasChildren ? (
        <button
          type="button"
          class="twist"
          tabIndex={current ? 0 : -1}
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
        title={[step.name, duration(step.seconds * 1e6), ...summary, ...folded].join("\n")}
        onClick={() => store.go(index)}
      >
        <span class="label">{step.label}</span>
        {step.error && <b class="bad">✕</b>}
        {!!counts?.findings && <b class="warning">!</b>}
        {kind && !row.open && <span class={`kind ${kind}`}>{`${SIGNS[kind] ?? "ƒ"}${count}`}</span>}
        {index > 0 && (
          <small class={step.seconds < 0.001 ? "brief" : ""}>
            {step.seconds < 0.001 ? "<1 ms" : duration(Math.round(step.seconds * 1e3) * 1e3)}
          </small>
        )}
      </button>
    </div>
  );
}
