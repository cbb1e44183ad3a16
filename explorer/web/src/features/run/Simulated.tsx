import type { ComponentChild } from "preact";
import type { Access, RunReport } from "../../protocol";
import { Prose } from "../../ui/format";

interface Props {
  run: RunReport;
  link: (kernel: string, label: ComponentChild, style?: string) => ComponentChild;
  threads: (kernel: string) => ComponentChild;
}

export function Hazards({ run, link, threads }: Props) {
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
    <>
      <h3>Memory accesses by kernel</h3>
      <table class="data accesses" aria-label="Access patterns">
        <caption class="quiet">
          <Prose text="Each figure is the worst request of a warp. Reading 32 floats in a row takes 4 sectors, or 1 way." />
        </caption>
        <tr>
          {["kernel", "calls", "global: 32-byte sectors", "shared: ways of bank conflict"].map((name) => (
            <th>
              <Prose text={name} />
            </th>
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
    </>
  );
}
