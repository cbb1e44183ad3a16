import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { PENDING } from "../../core/answers";
import { useKept } from "../../core/kept";
import { useStore } from "../../core/store";
import type * as P from "../../protocol";
import { Prose } from "../../ui/format";
import { TERMS } from "../../ui/glossary";
import { Unanswered } from "../../ui/Unanswered";
import { chosenInputs } from "../run/running";
import { AccessGrid } from "./AccessGrid";
import { Picture } from "./Picture";
import { Sizes } from "./Sizes";

const VERBS: Record<string, string> = { reads: "load", writes: "store" };
const IN_REPORT = { function: "", dims: {}, driver: "", inputs: null };
const same = (a: P.AccessName, b: P.AccessName | null | undefined) => JSON.stringify(a) === JSON.stringify(b);

export function Threads({ kernel }: { kernel: string }) {
  const store = useStore();
  const branch = store.here.value.branch;
  const isLive = !!store.overview.value?.connected;
  const inputs = useSignal<ReturnType<typeof chosenInputs> | null>(isLive ? null : IN_REPORT);
  const choose = () => (inputs.value = chosenInputs(store));
  useEffect(() => {
    if (isLive) store.answers.fetch("GetEntryPoints", store.here.value).then(choose, choose);
  }, []);
  const request = inputs.value && { branch, kernel, ...inputs.value };
  const answer = request ? store.slowAnswers.read("CaptureCall", request) : PENDING;

  function simulate(event: SubmitEvent) {
    event.preventDefault();
    const before = JSON.stringify(inputs.value);
    if (JSON.stringify(choose()) === before && request) store.slowAnswers.forget("CaptureCall", request);
  }

  return (
    <div class="threads">
      <form class="switches" onSubmit={simulate}>
        {isLive && <Sizes />}
        {isLive && (
          <button type="submit" disabled={!!store.busy.value}>
            Simulate
          </button>
        )}
        <span class="quiet">
          {answer.value?.note}
          {answer.value && !isLive && " Other blocks, iterations and sizes need the live module."}
        </span>
      </form>
      <div class="view">
        {answer.value && <Call key={answer.value.id} call={answer.value} />}
        <Unanswered answer={answer} />
      </div>
    </div>
  );
}

/** `hazard` and `side` are positions. With no `access`, it is the hazard's, or else the worst. */
interface Focus {
  block: number;
  hazard: number | null;
  side: number;
  access: P.AccessName | null;
  iteration: number | null;
}

function Call({ call }: { call: P.ThreadsCall }) {
  const store = useStore();
  const isLive = !!store.overview.value?.connected;
  const onHazard = (hazard: number, side: number): Focus => ({
    block: call.hazards[hazard]?.sides[side]?.block ?? 0,
    hazard: call.hazards[hazard] ? hazard : null,
    side,
    access: null,
    iteration: null,
  });
  const focus = useSignal(onHazard(0, 0));
  const absent = useSignal<string | null>(null);
  const set = (patch: Partial<Focus>) => ([focus.value, absent.value] = [{ ...focus.value, ...patch }, null]);
  const { block, hazard, iteration } = focus.value;
  const sides = call.hazards[hazard ?? -1]?.sides ?? [];
  const side = sides[focus.value.side];
  const answer = store.answers.read("GetBlockFigures", { call: call.id, block });
  const { figures = [], worst = null, blocks = {}, sentence = "" } = useKept(answer) ?? {};
  const ofSide = figures.filter(
    ({ name }) => name.launch === side?.launch && name.row === side.row && name.verb === side.verb,
  );
  const access =
    focus.value.access ??
    (ofSide.find(({ name }) => name.buffer === side?.buffer) ?? ofSide[0])?.name ??
    worst;
  const launch = access?.launch ?? side?.launch ?? Object.keys(call.launches)[0] ?? "";
  const picture = call.launches[launch];
  const map = access
    ? store.answers.read("GetAccessMap", { call: call.id, block, access, iteration, hazard })
    : PENDING;
  const shown = useKept(map);
  const ofRow = (row: P.PictureRow) =>
    figures.filter(({ name }) => name.launch === launch && name.row === row.label);
  const open = (name?: P.AccessName) => name && set({ access: name, iteration: null });

  return (
    <div class="call">
      {call.hazards.map((each, at) => (
        <p class="refusal" role="alert">
          <b>{each.kind}.</b> <Prose text={each.message} />{" "}
          {each.sides.map((_, side) => (
            <button
              type="button"
              aria-pressed={hazard === at && focus.value.side === side && !focus.value.access}
              onClick={() => set(onHazard(at, side))}
            >
              {each.sides.length === 1 ? "Show it" : side ? "The other thread" : "The first thread"}
            </button>
          ))}
        </p>
      ))}
      <p class="sentence" role="status">
        <Prose text={absent.value === null ? sentence : ""} />
      </p>
      <div class="halves">
        <div>
          {Object.keys(call.launches).length > 1 && (
            <select
              aria-label="Launch"
              value={launch}
              onChange={({ currentTarget }) =>
                open(figures.find(({ name }) => name.launch === currentTarget.value)?.name)
              }
            >
              {Object.keys(call.launches).map((name) => (
                <option>{name}</option>
              ))}
            </select>
          )}
          {picture && (
            <Picture
              picture={picture}
              lanes={false}
              chosen={access?.row ?? null}
              onChoose={(row) => row.label === access?.row || open(ofRow(row)[0]?.name)}
              classOf={(row) =>
                sides.some((each) => each.launch === launch && each.row === row.label) ? "is-hazard" : ""
              }
              beside={(row) => (
                <span class="figures">
                  {ofRow(row).map(({ name, cost, is_shared, wastes }) => (
                    <button
                      type="button"
                      class={wastes ? "wastes" : ""}
                      aria-pressed={same(name, access)}
                      title={`${wastes ? "This access wastes time. " : ""}${TERMS[is_shared ? "bank conflict" : "sector"]}`}
                      onPointerUp={(event) => event.stopPropagation()}
                      onClick={() => open(name)}
                    >
                      {wastes && "! "}
                      {VERBS[name.verb]} <code>{name.buffer}</code> <b>{cost}</b>{" "}
                      {is_shared ? "way" : "sector"}
                      {cost > 1 && "s"}
                    </button>
                  ))}
                </span>
              )}
            />
          )}
        </div>
        <div class="map">
          <div class="switches">
            <label>
              Block{" "}
              <input
                type="number"
                disabled={!isLive}
                min={0}
                max={(blocks[launch] ?? 1) - 1}
                value={absent.value ?? block}
                onInput={({ currentTarget }) => {
                  if (currentTarget.validity.valid) set({ block: currentTarget.valueAsNumber || 0, access });
                  else absent.value = currentTarget.value;
                }}
              />
              <span class="quiet">of {blocks[launch] ?? 1}</span>
            </label>
            {shown && shown.count > 1 && (
              <label>
                Iteration{" "}
                <input
                  type="range"
                  disabled={!isLive}
                  max={shown.count - 1}
                  value={iteration ?? shown.iteration}
                  onInput={({ currentTarget }) => set({ iteration: currentTarget.valueAsNumber })}
                />
                <code>{shown.when}</code>
              </label>
            )}
          </div>
          <div class="view">
            {absent.value !== null && (
              <p class="refusal" role="alert">
                There is no block {absent.value}. They are numbered from 0 to {(blocks[launch] ?? 1) - 1}.
              </p>
            )}
            {shown && access && absent.value === null && (
              <AccessGrid map={shown} verb={VERBS[access.verb] ?? ""} />
            )}
            <Unanswered answer={access ? map : answer} />
          </div>
        </div>
      </div>
    </div>
  );
}
