import { useSignal } from "@preact/signals";
import type { ComponentChild } from "preact";
import type { FunctionTime, RunReport } from "../../protocol";
import { duration, Path, Prose } from "../../ui/format";

const COLUMNS = [
  ["name", "kernel"],
  ["calls", "calls"],
  ["median_us", "median"],
  ["spread_us", "spread"],
  ["total_us", "total"],
] as const;

function namesOf(origins: { name: string }[] = []): string {
  const names = [...new Set(origins.map((each) => each.name))];
  return names.length > 1 ? `${names[0]} and ${names.length - 1} more` : (names[0] ?? "");
}

export function FunctionCaption({ table: { name, calls, total_us, outside_us } }: { table: FunctionTime }) {
  return (
    <caption>
      <b>{name}</b>{" "}
      <span class="quiet">
        {calls > 0 && `${calls} ${calls > 1 ? "calls" : "call"}, `}
        {duration(total_us)}
        {outside_us === null && " in kernels"}
      </span>
    </caption>
  );
}

export const shareHeading = ({ name, outside_us }: FunctionTime) =>
  outside_us === null ? "share of kernel time" : `share of ${name}`;

/** After `optimize`, `rules` says what scheduled each kernel. */
export function KernelTable({
  caption,
  table,
  rules,
  link,
  page,
}: {
  caption: ComponentChild;
  table: FunctionTime;
  rules: RunReport["rules"];
  link: (name: string) => ComponentChild;
  page: (name: string) => ComponentChild;
}) {
  const order = useSignal<{ key: (typeof COLUMNS)[number][0]; sign: number }>({ key: "total_us", sign: -1 });
  const { key, sign } = order.value;
  const { kernels, outside_us: outside } = table;
  const total = table.total_us || 1;
  const hasRules = Object.keys(rules).length > 0;
  const hasCauses = kernels.some((kernel) => kernel.causes.length);
  const sorted = kernels.toSorted(
    (a, b) => sign * Math.sign(key === "name" ? a.name.localeCompare(b.name) : (a[key] ?? 0) - (b[key] ?? 0)),
  );
  const share = (time: number) => (
    <td class="share">
      <i style={{ width: `${(60 * time) / total}px` }} /> {((100 * time) / total).toFixed(1)}%
    </td>
  );
  return (
    <table class="data times" aria-label="Kernel times">
      {caption}
      <tr>
        {COLUMNS.map(([name, label]) => (
          <th aria-sort={name === key ? (sign > 0 ? "ascending" : "descending") : undefined}>
            <button
              type="button"
              class="link"
              onClick={() =>
                (order.value = { key: name, sign: name === key ? -sign : name === "name" ? 1 : -1 })
              }
            >
              {label} {name === key && (sign > 0 ? "▴" : "▾")}
            </button>
          </th>
        ))}
        <th>{shareHeading(table)}</th>
        {hasRules && (
          <th>
            <abbr title="The rule or the tuner that arranged its loops. Product is the rule for matrix products, and Rows for sums along rows.">
              scheduled by
            </abbr>
          </th>
        )}
        {hasCauses && <th>why slow</th>}
        <th>computes</th>
        <td />
      </tr>
      {sorted.map((kernel) => (
        <tr>
          <td title={kernel.name}>{link(kernel.name)}</td>
          <td>{kernel.calls}</td>
          <td>{duration(kernel.median_us ?? 0)}</td>
          <td>{kernel.spread_us === null ? "" : duration(kernel.spread_us)}</td>
          <td>{duration(kernel.total_us ?? 0)}</td>
          {share(kernel.total_us ?? 0)}
          {hasRules && <td>{rules[kernel.name] ?? "nothing"}</td>}
          {hasCauses && (
            <td class="causes">
              <Prose text={kernel.causes.join(", ")} />
            </td>
          )}
          <td class="operators" title={`${kernel.operators.join(", ")}\n${namesOf(kernel.origins)}`.trim()}>
            <div>{kernel.operators.join(", ").replaceAll("vm.builtin.", "")}</div>
            <div class="from">
              <Path name={namesOf(kernel.origins)} />
            </div>
          </td>
          <td>{page(kernel.name)}</td>
        </tr>
      ))}
      {outside !== null && (
        <tfoot>
          <tr class="quiet">
            <td>outside kernels</td>
            <td colSpan={3} />
            <td>{duration(outside)}</td>
            {share(outside)}
            <td class="operators" colSpan={2 + Number(hasRules) + Number(hasCauses)}>
              <div>the VM, allocation, launching and cache misses</div>
            </td>
          </tr>
        </tfoot>
      )}
    </table>
  );
}
