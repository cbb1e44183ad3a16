import { useSignal, useSignalEffect } from "@preact/signals";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Example, Home } from "../../protocol";
import { Banner, Busy } from "../../shell/Banners";
import { Editor } from "../../ui/Editor";
import { Prose } from "../../ui/format";
import { type Subject, subjectOf } from "./address";
import type { Navigator } from "./Navigator";

const DRAFT_KEY = "relax-explorer-draft";
const FORM_KEY = "relax-explorer-form";
const LARGEST_DRAFT = 2 ** 20;

export function Gallery({ home, navigator }: { home: Home; navigator: Navigator }) {
  const [busy, refusal, lost] = [navigator.busy.value, navigator.refusal.value, navigator.lost.value];
  const resumable = navigator.inGallery.value && navigator.opened.value !== null;
  const back = useRef<HTMLButtonElement>(null);
  useEffect(() => back.current?.focus({ preventScroll: true }), [resumable]);
  const linked = useMemo(() => subjectOf(new URLSearchParams(location.search)), []);
  const saved: Partial<Record<"target" | "passes" | "first" | "dims" | "converters", string>> = useMemo(
    () => JSON.parse(sessionStorage.getItem(FORM_KEY) ?? "{}"),
    [],
  );
  const text = useSignal(sessionStorage.getItem(DRAFT_KEY) ?? "");
  // The user's own text comes with its own target and passes.
  const form = text.peek() || !linked || linked.what === "trace" ? saved : linked;
  const target = useSignal(form.target ?? "cuda");
  const passes = useSignal((!home.restriction && form.passes) || "");
  /** The passes that the text needs first, because the example that it came from does. */
  const first = useSignal(saved.first ?? "");
  const [dims, converters] = [useSignal(saved.dims ?? ""), useSignal(saved.converters ?? "")];
  useSignalEffect(() =>
    sessionStorage.setItem(
      FORM_KEY,
      JSON.stringify({
        target: target.value,
        passes: passes.value,
        first: first.value,
        dims: dims.value,
        converters: converters.value,
      }),
    ),
  );
  const targets = [...new Set([...home.targets, target.value])].filter(Boolean);

  /** Always with the form as it stands. */
  function open(what: Subject["what"], content: string, module = "", file?: File) {
    const subject = { what, content: what === "text" ? text.value : content, module };
    const importing = what === "upload" ? { dims: dims.value, converters: converters.value } : {};
    const all = [what === "text" && first.value, passes.value].filter(Boolean).join(",");
    if (!busy) navigator.open({ ...subject, ...importing, target: target.value, passes: all }, file);
  }

  function editExample({ source, passes: needed }: Example) {
    if (text.value.trim() && !confirm("Replace the text in the editor?")) return;
    edit(source);
    first.value = needed;
  }

  function edit(value: string) {
    text.value = value;
    if (value.length < LARGEST_DRAFT) sessionStorage.setItem(DRAFT_KEY, value);
  }

  function upload(input: HTMLInputElement) {
    const file = input.files?.[0];
    if (file) open("upload", file.name, "", file);
    input.value = "";
  }

  return (
    <>
      <div class="notices">
        {lost && navigator.inGallery.value && <Banner tone="bad">{lost}</Banner>}
        {busy && <Busy text={busy} onCancel={() => navigator.cancel()} />}
        {refusal && !lost && (
          <Banner tone="bad">
            <span>
              {refusal.choices.length ? (
                "There are several modules here. Which one?"
              ) : (
                <Prose text={refusal.message} />
              )}
            </span>
            {refusal.choices.map((module) => (
              <button
                type="button"
                onClick={() => refusal.subject && open(refusal.subject.what, refusal.subject.content, module)}
              >
                {module}
              </button>
            ))}
          </Banner>
        )}
      </div>
      <div class="page">
        <h1>Relax Explorer</h1>
        <p class="lead">
          See what the TVM compiler does to a model, one pass at a time. Then check that the result is right,
          and make it fast.
        </p>
        {resumable && (
          <p>
            <button type="button" ref={back} disabled={!!busy} onClick={() => navigator.resume()}>
              Back to the open trace ›
            </button>
          </p>
        )}
        <div class="fields">
          <label>
            Build for
            <select value={target} onChange={(event) => (target.value = event.currentTarget.value)}>
              {targets.map((name) => (
                <option>{name}</option>
              ))}
              <option value="">no target</option>
            </select>
          </label>
          {!home.restriction && (
            <label class="wide">
              Passes to run first
              <input
                value={passes}
                placeholder="such as LegalizeOps,AnnotateTIROpPattern,FuseOps"
                onInput={(event) => (passes.value = event.currentTarget.value)}
              />
            </label>
          )}
        </div>
        {!home.restriction && (
          <label>
            Choose an example, paste TVMScript below, or upload ONNX, .pt2, TVMScript, TVM JSON or a trace:{" "}
            <input type="file" onChange={(event) => upload(event.currentTarget)} />
          </label>
        )}
        <h2>Examples</h2>
        <div class="cards">
          {home.examples.map((example) => (
            <div class="card">
              <button type="button" onClick={() => open("example", example.name)}>
                <b>{example.name}</b>
                <span>{example.summary}</span>
              </button>
              {!home.restriction && (
                <button
                  type="button"
                  class="link"
                  aria-label={`Edit ${example.name}`}
                  onClick={() => editExample(example)}
                >
                  Edit
                </button>
              )}
            </div>
          ))}
        </div>
        {(home.traces.length > 0 || home.launched) && <h2>On this server</h2>}
        <div class="chips">
          {home.launched && (
            <button type="button" onClick={() => open("launched", "1")}>
              {home.launched}
            </button>
          )}
          {home.traces.map((trace) => (
            <button type="button" onClick={() => open("trace", trace)}>
              {trace}
            </button>
          ))}
        </div>
        <h2>Your module</h2>
        {!home.restriction ? (
          <>
            <Editor
              label="TVMScript"
              hint="Paste TVMScript, or a whole bug report that has some in it."
              text={text.value}
              badLine={(refusal?.subject?.content === text.value && refusal.line) || null}
              onEdit={edit}
            />
            <div class="switches">
              <button
                type="button"
                class="primary"
                disabled={!text.value.trim() || !!busy}
                onClick={() => open("text", text.value)}
              >
                Open the text
              </button>
              {first.value && (
                <button
                  type="button"
                  title="The example needs it before a build. Click to leave it out."
                  onClick={() => (first.value = "")}
                >
                  {first.value} runs first ×
                </button>
              )}
            </div>
            <details class="importing" open={!!(saved.dims || saved.converters) || undefined}>
              <summary>If an ONNX or PyTorch model does not import</summary>
              <p class="quiet">Fill in what its failure suggests, and upload it again.</p>
              <div class="fields">
                <label class="wide">
                  Sizes to fix
                  <input
                    value={dims}
                    placeholder="such as batch=1, length=128"
                    onInput={(event) => (dims.value = event.currentTarget.value)}
                  />
                </label>
              </div>
              <Editor
                label="Converters"
                hint="Python that defines a dictionary named converters. A failed import offers one to fill in."
                text={converters.value}
                badLine={null}
                onEdit={(code) => (converters.value = code)}
              />
            </details>
          </>
        ) : (
          <p class="quiet">{home.restriction}</p>
        )}
      </div>
    </>
  );
}
