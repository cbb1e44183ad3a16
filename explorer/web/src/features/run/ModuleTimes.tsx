import { useSignal } from "@preact/signals";
import type { ComponentChild } from "preact";
import type { FunctionTime, ModuleRow } from "../../protocol";
import { duration } from "../../ui/format";
import { shareHeading } from "./KernelTable";

/** A module with at least this share of the time starts with its parts on show. */
const OPEN_SHARE = 0.3;

export function ModuleTimes({
  rows,
  table,
  link,
}: {
  rows: ModuleRow[];
  table: FunctionTime;
  link: (row: ModuleRow) => ComponentChild;
}) {
  const total = table.total_us || 1;
  const toggled = useSignal<Record<string, boolean>>({});
  const isOpen = (row: ModuleRow) => toggled.value[row.name] ?? row.total_us >= OPEN_SHARE * total;
  let deepest = Number.POSITIVE_INFINITY;
  const shown = rows.flatMap((row, at) => {
    if (row.depth > deepest) return [];
    deepest = isOpen(row) ? Number.POSITIVE_INFINITY : row.depth;
    return [{ row, hasParts: (rows[at + 1]?.depth ?? 0) > row.depth }];
  });
  return (
    <table class="data modules" aria-label="Time by module">
      <caption class="quiet">
        A fused kernel counts for the module of its matmul or convolution, or else for one that holds all of
        it.
      </caption>
      <tr>
        {["module", "calls", "time", shareHeading(table)].map((name) => (
          <th>{name}</th>
        ))}
      </tr>
      {shown.map(({ row, hasParts }) => (
        <tr>
          <td style={{ paddingLeft: `${4 + 16 * row.depth}px` }}>
            <button
              type="button"
              class="link twist"
              style={{ visibility: hasParts ? "visible" : "hidden" }}
              aria-label={`Parts of ${row.name}`}
              aria-expanded={isOpen(row)}
              onClick={() => (toggled.value = { ...toggled.value, [row.name]: !isOpen(row) })}
            >
              {isOpen(row) ? "▾" : "▸"}
            </button>{" "}
            {link(row)}
          </td>
          <td>{row.calls}</td>
          <td>{duration(row.total_us)}</td>
          <td class="share">
            <i style={{ width: `${(60 * row.total_us) / total}px` }} />{" "}
            {((100 * row.total_us) / total).toFixed(1)}%
          </td>
        </tr>
      ))}
    </table>
  );
}
