import { useStore } from "../../core/store";
import type { KernelSummary } from "../../protocol";
import { counted, duration } from "../../ui/format";

/** The branch's last run, and its kernels with the slowest in that run first. */
export function useTimed(kernels: KernelSummary[]) {
  const store = useStore();
  const run = store.overview.value?.runs.findLast(
    (each) => each.branch_id === store.here.value.branch && each.own_kernels,
  );
  const times = new Map(run?.kernels.map((each) => [each.name, each.total_us ?? 0]));
  const sorted = kernels.toSorted((a, b) => (times.get(b.name) ?? 0) - (times.get(a.name) ?? 0));
  return { run, times, sorted };
}

/** A list where there is room for one, and a menu where there is not. */
export function KernelList({ kernels, chosen }: { kernels: KernelSummary[]; chosen: string | undefined }) {
  const store = useStore();
  const { run, times, sorted } = useTimed(kernels);
  const longest = Math.max(...times.values());
  const about = ({ name, calls }: KernelSummary) =>
    [counted(calls, "call"), times.has(name) && `${duration(times.get(name) ?? 0)} in all`]
      .filter(Boolean)
      .join(" · ");
  const untimed = run && kernels.some(({ name }) => !times.has(name));
  return (
    <>
      <nav class="kernel-list" aria-label="Kernels">
        <p class="quiet">
          {counted(kernels.length, "kernel")}
          {run
            ? `, as timed on ${run.device}.`
            : `. Run the model on ${store.branch.value?.target === "llvm" || !store.branch.value?.target ? "the CPU" : "its GPU"} to see times here.`}
          {untimed && ` Those with no time were not in the run from ${run.step}.`}
        </p>
        {sorted.map((kernel) => (
          <button
            type="button"
            class="choice"
            aria-current={kernel.name === chosen}
            onClick={() => store.navigate({ kernel: kernel.name })}
          >
            <b>{kernel.name}</b> <span class="quiet">{about(kernel)}</span>
            {times.has(kernel.name) && (
              <i style={{ width: `${(100 * (times.get(kernel.name) ?? 0)) / longest}%` }} />
            )}
          </button>
        ))}
      </nav>
      <select
        aria-label="Kernel"
        value={chosen ?? ""}
        onChange={(event) => store.navigate({ kernel: event.currentTarget.value })}
      >
        {!chosen && (
          <option value="" disabled>
            Choose a kernel
          </option>
        )}
        {sorted.map((kernel) => (
          <option key={kernel.name} value={kernel.name}>{`${kernel.name} · ${about(kernel)}`}</option>
        ))}
      </select>
    </>
  );
}
