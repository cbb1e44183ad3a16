import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { Answers, ask } from "../../core/answers";
import { useStore } from "../../core/store";
import type { PassInfo } from "../../protocol";
import { Dialog } from "../../ui/Dialog";

export function PassPicker({ onClose }: { onClose: () => void }) {
  const store = useStore();
  // Asked at each opening, since the notebook's passes come and go.
  const answer = useMemo(() => new Answers((kind, fields) => ask(store.host, kind, fields)), []).read(
    "ListPasses",
    {},
  );
  const catalog = answer.value;
  const query = useSignal("");
  const position = useSignal(0);
  const values = useSignal<Record<string, string>>({});
  const options = useSignal("");
  const refusal = useSignal("");
  const wanted = query.value.trim().toLowerCase();
  const rank = ({ name, group, doc }: PassInfo) =>
    [
      name.toLowerCase() === wanted,
      name.toLowerCase().includes(wanted),
      `${group} ${doc}`.toLowerCase().includes(wanted),
    ].indexOf(true);
  const found = (catalog?.passes ?? []).filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b));
  const chosen = found[position.value];
  const atEnd = store.steps.value
    .slice(store.index.value + 1)
    .every((step) => step.depth > (store.step.value?.depth ?? 0));

  function choose(at: number) {
    position.value = Math.max(0, Math.min(at, found.length - 1));
    values.value = {};
    refusal.value = "";
  }

  async function apply(event: Event) {
    event.preventDefault();
    if (!chosen) return;
    const given = Object.entries(values.value).filter(([, text]) => text.trim());
    const call = given.length
      ? `${chosen.name}(${given.map((pair) => pair.join("=")).join(", ")})`
      : chosen.name;
    const request = { ...store.here.value, passes: call, options: options.value };
    if (await store.command("ApplyPasses", request, (why) => (refusal.value = why))) onClose();
  }

  function addOption(name: string) {
    const value =
      { bool: "true", int: "3" }[catalog?.options[name] ?? ""] ?? (name.endsWith("_pass") ? "[]" : "{}");
    const inside = options.value.trim().replace(/^\{|\}$/g, "");
    options.value = `{${inside}${inside && ", "}"${name}": ${value}}`;
  }

  return (
    <Dialog title={`Apply a pass after ${store.step.value?.name}`} onClose={onClose}>
      <form class="picker" onSubmit={apply}>
        <input
          type="search"
          aria-label="Find a pass"
          placeholder="Find a Relax, TIR or DLight pass"
          value={query}
          onInput={(event) => {
            query.value = event.currentTarget.value;
            choose(0);
          }}
          onKeyDown={(event) =>
            event.key.startsWith("Arrow") &&
            choose(position.value + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? 0))
          }
        />
        <div class="choices">
          {found.map((each, at) => (
            <button
              type="button"
              tabIndex={each === chosen ? 0 : -1}
              aria-pressed={each === chosen}
              ref={(element) => void (each === chosen && element?.scrollIntoView({ block: "nearest" }))}
              onClick={() => choose(at)}
            >
              <span>{each.name}</span>
              <small>{each.group}</small>
            </button>
          ))}
        </div>
        <div class="about">
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard */}
          <pre tabIndex={0}>
            {chosen
              ? chosen.doc || "It has no docstring."
              : catalog
                ? "No pass matches."
                : answer.state === "failed"
                  ? answer.message
                  : "Loading…"}
          </pre>
          {chosen?.parameters.map((parameter) => (
            <label key={chosen.name + parameter.name}>
              <code>{parameter.name}</code>
              <input
                required={parameter.default === null}
                placeholder={parameter.default ?? 'a Python literal, such as "main" or {"n": 4}'}
                onInput={(event) =>
                  (values.value = { ...values.value, [parameter.name]: event.currentTarget.value })
                }
              />
            </label>
          ))}
        </div>
        <div class="options">
          <input
            aria-label="PassContext options"
            placeholder='PassContext options, such as {"opt_level": 3}'
            value={options}
            onInput={(event) => (options.value = event.currentTarget.value)}
          />
          <select
            aria-label="Add an option"
            value=""
            onChange={(event) => addOption(event.currentTarget.value)}
          >
            <option value="">Add…</option>
            {Object.keys(catalog?.options ?? {}).map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </div>
        <footer>
          <span class={refusal.value ? "bad" : "quiet"} role="status">
            {refusal.value ||
              store.busy.value ||
              (atEnd ? "" : "This starts a new branch, and keeps this one.")}
          </span>
          {store.busy.value && (
            <button type="button" onClick={() => store.host.cancel()}>
              Cancel
            </button>
          )}
          <button type="submit" class="primary" disabled={!chosen || !!store.busy.value}>
            Apply
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
