import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** It covers the viewer only, and not the notebook around it. */
export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const viewer = element.current?.closest<HTMLElement>(".viewer");
    element.current
      ?.querySelector<HTMLElement>("input, select, .primary, button")
      ?.focus({ preventScroll: true });
    return () => viewer?.focus({ preventScroll: true });
  }, []);
  return (
    <div class="veil">
      <dialog
        open
        tabIndex={-1}
        ref={element}
        aria-label={title}
        onKeyDown={(event) => event.key === "Escape" && onClose()}
      >
        <h2>{title}</h2>
        {children}
        <button type="button" class="close" aria-label="Close" onClick={onClose}>
          ×
        </button>
      </dialog>
    </div>
  );
}
