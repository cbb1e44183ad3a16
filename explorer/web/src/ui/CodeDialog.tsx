import { useSignal } from "@preact/signals";
import type { Answer } from "../core/answers";
import { CodeBlock } from "./CodeBlock";
import { Dialog } from "./Dialog";
import { Unanswered } from "./Unanswered";

export function CodeDialog({
  title,
  answer,
  onClose,
}: {
  title: string;
  answer: Answer<string>;
  onClose: () => void;
}) {
  const copied = useSignal("Copy");
  const code = answer.value ?? "";

  async function copy() {
    try {
      await navigator.clipboard.writeText(code);
      copied.value = "Copied";
    } catch {
      copied.value = "This page may not use the clipboard";
    }
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <div class="view">
        <CodeBlock code={code} python />
        <Unanswered answer={answer} />
      </div>
      <footer>
        <button type="button" class="primary" onClick={() => copy()}>
          {copied}
        </button>
      </footer>
    </Dialog>
  );
}
