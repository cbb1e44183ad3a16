import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import { useStore } from "../../core/store";
import { visibleRows } from "../../core/tree";
import { counted, Prose } from "../../ui/format";
import { barHeight, lastInside, phasesOf } from "./phases";

/** A scrub moves on once its step is painted, or after this long, so that requests do not pile up. */
const LONGEST_WAIT_MS = 300;

/** Every pass as a bar, as tall as its change. Click one, or drag along them. */
export function Strip() {
  const store = useStore();
  const [steps, index] = [store.steps.value, store.index.value];
  const phases = phasesOf(visibleRows(steps, store.toggled.value, index));
  const stops = phases.flatMap((phase) => phase.stops);
  const largest = Math.max(...stops.map((row) => store.counts.of(row.index)?.size ?? 0));
  const last =
    store.mode.value === "kernels" ? -1 : steps[index]?.pipeline ? lastInside(steps, index) : index;
  const pointed = useSignal<{ index: number; share: number } | null>(null);
  const scrub = useRef<{ from: number; movedAt: number; timer?: ReturnType<typeof setTimeout> } | null>(null);

  function goTo(step: number, isFinal: boolean) {
    const state = scrub.current;
    if (!state) return;
    clearTimeout(state.timer);
    if (isFinal || store.isPainted.value || performance.now() - state.movedAt > LONGEST_WAIT_MS) {
      store.go(step, store.index.value !== state.from);
      state.movedAt = performance.now();
    } else state.timer = setTimeout(() => goTo(step, false), LONGEST_WAIT_MS / 5);
  }

  function onPointer(event: PointerEvent) {
    const strip = event.currentTarget as HTMLElement;
    const distances = [...strip.querySelectorAll(".bar")].map((bar) => {
      const { left, width } = bar.getBoundingClientRect();
      return Math.abs(left + width / 2 - event.clientX);
    });
    const step = stops[distances.indexOf(Math.min(...distances))]?.index ?? 0;
    if (event.type === "pointerdown" && !event.button) {
      strip.setPointerCapture(event.pointerId);
      scrub.current = { from: index, movedAt: -LONGEST_WAIT_MS };
    }
    goTo(step, event.type === "pointerup");
    const { left, width } = strip.getBoundingClientRect();
    pointed.value =
      event.type === "pointermove" && !scrub.current
        ? { index: step, share: (event.clientX - left) / width }
        : null;
    if (event.type === "pointerup") scrub.current = null;
  }

  function onKeyDown(event: KeyboardEvent) {
    const row = { Home: stops[0], End: stops.at(-1) }[event.key];
    if (!row) return;
    event.preventDefault();
    store.go(row.index);
  }

  if (steps.length < 2) return null;
  return (
    <div
      class="strip"
      role="slider"
      tabIndex={0}
      aria-label="Pipeline"
      aria-valuemin={0}
      aria-valuemax={steps.length - 1}
      aria-valuenow={index}
      aria-valuetext={`${steps[index]?.label}, in ${steps[index]?.phase}`}
      onPointerDown={onPointer}
      onPointerMove={onPointer}
      onPointerUp={onPointer}
      onPointerCancel={() => (scrub.current = null)}
      onPointerLeave={() => (pointed.value = null)}
      onKeyDown={onKeyDown}
    >
      {phases.map(({ name, stops }) => (
        <div class="phase" style={{ "--bars": stops.length }}>
          <div>
            {stops.map(({ index: at, step }) => {
              const counts = store.counts.of(at);
              const tone = step.error
                ? "failed"
                : !step.changed && at
                  ? "idle"
                  : !counts
                    ? "uncounted"
                    : counts.alarming
                      ? "alarming"
                      : Object.keys(counts.changes).length
                        ? "of-graph"
                        : "";
              return (
                <i
                  class={`bar ${tone}${index <= at && at <= last ? " here" : ""}${at === pointed.value?.index ? " pointed" : ""}`}
                  data-name={step.label}
                  style={{ "--height": barHeight(Math.max(counts?.size ?? 0, 1), largest) }}
                >
                  {(step.error || !!counts?.findings) && <b>{step.error ? "✕" : "!"}</b>}
                </i>
              );
            })}
          </div>
          <span>{name}</span>
        </div>
      ))}
      {pointed.value && <Hint {...pointed.value} />}
    </div>
  );
}

function Hint({ index, share }: { index: number; share: number }) {
  const store = useStore();
  const [step, counts] = [store.steps.value[index], store.counts.of(index)];
  return (
    <div class="hint" style={{ left: `${100 * share}%`, translate: `${-100 * share}%` }}>
      <p>
        <b>{step?.label}</b> <span class="quiet">{step?.phase}</span>
      </p>
      <p class="quiet">{step?.purpose}</p>
      <p>
        <Prose text={counts?.summary ?? (step?.changed || !index ? "" : "It changed nothing here.")} />{" "}
        {!!counts?.findings && <span class="warning">It has {counted(counts.findings, "finding")}.</span>}
      </p>
    </div>
  );
}
