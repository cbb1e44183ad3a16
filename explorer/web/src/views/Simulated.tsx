import type { ComponentChild } from "preact";
import { Prose } from "../format";
import type { Access, RunReport } from "../protocol";

interface Props {
  run: RunReport;
  link: (kernel: string, label: ComponentChild, style?: string) => ComponentChild;
  threads: (kernel: string) => ComponentChild;
}

export function Hazards({ run, link, threads }: Props) {
  if (!run.hazards.length) return <p class="good">✓ No hazard was found.</p>;
  return (
    <>
      {run.hazards.map((hazard) => (
        <p class="refusal" role="alert">
          <b>{hazard.kind}.</b> <Prose text={hazard.message} /> {link(hazard.kernel, "Show it")}{" "}
          {threads(hazard.kernel)}
        </p>
      ))}
    </>
  );
}

export function AccessTable({ run, link, threads }: Props) {
  const cell = (accesses: Access[], measure: "sectors" | "bank_ways") => (
    <td>
      {accesses
        .filter((each) => each[measure] !== null)
        .map((each) => (
          <div>
            <b>{each[measure]}</b> <span class="quiet">{each.kind}</span> <code>{each.buffer}</code>
          </div>
        ))}
    </td>
  );
  return (
    <table class="data accesses" aria-label="Access patterns">
      <caption class="quiet">
        The worst request of a warp. For 32 floats in a row, that is 4 sectors or 1 way.
      </caption>
      <tr>
        {["kernel", "calls", "global: 32-byte sectors", "shared: ways of bank conflict"].map((name) => (
          <th>{name}</th>
        ))}
      </tr>
      {run.kernels.map(({ name, calls, accesses, operators }) => (
        <tr>
          <td>
            {link(name, <code>{name}</code>, "link") || <code>{name}</code>} {threads(name)}
            <div class="quiet">{operators.filter((each) => each !== name).join(", ")}</div>
          </td>
          <td>{calls}</td>
          {cell(accesses, "sectors")}
          {cell(accesses, "bank_ways")}
        </tr>
      ))}
    </table>
  );
}
