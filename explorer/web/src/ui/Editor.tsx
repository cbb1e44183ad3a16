import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { indentUnit, syntaxHighlighting } from "@codemirror/language";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useLayoutEffect, useRef } from "preact/hooks";

const markLine = StateEffect.define<number | null>();
const badLines = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, changes }) {
    const start = effects.find((each) => each.is(markLine))?.value;
    if (start === undefined) return marks.map(changes);
    return start === null
      ? Decoration.none
      : Decoration.set(Decoration.line({ class: "bad-line" }).range(start));
  },
  provide: (field) => EditorView.decorations.from(field),
});

interface Props {
  label: string;
  hint?: string;
  text: string;
  badLine: number | null;
  onEdit: (text: string) => void;
}

export function Editor({ label, hint = "", text, badLine, onEdit }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef({ onEdit, isOurs: false });
  latest.current.onEdit = onEdit;

  useLayoutEffect(() => {
    view.current = new EditorView({
      doc: text,
      parent: parent.current as HTMLElement,
      extensions: [
        lineNumbers(),
        history(),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        pythonLanguage,
        indentUnit.of("    "),
        syntaxHighlighting(classHighlighter),
        placeholder(hint),
        badLines,
        EditorView.contentAttributes.of({ tabindex: "0", "aria-label": label }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged && !latest.current.isOurs) latest.current.onEdit(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    const editor = view.current as EditorView;
    if (text === editor.state.doc.toString()) return;
    latest.current.isOurs = true;
    editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: text } });
    latest.current.isOurs = false;
  }, [text]);

  useLayoutEffect(() => {
    const editor = view.current as EditorView;
    const start = badLine && badLine <= editor.state.doc.lines ? editor.state.doc.line(badLine).from : null;
    editor.dispatch({ effects: markLine.of(start) });
    if (start === null) return;
    editor.dispatch({
      selection: { anchor: start },
      effects: EditorView.scrollIntoView(start, { y: "center" }),
    });
    editor.focus();
  }, [badLine]);

  return <div class="editor" ref={parent} />;
}
