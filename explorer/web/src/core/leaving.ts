import { useEffect } from "preact/hooks";
import { useStore } from "./store";

const SETTLED_AFTER = 700;

/** Gives the host a picture of what is on screen, once `inputs` have settled, for a notebook to be saved with. */
export function useLeftPicture(caption: string, draw: (() => string) | null, inputs: unknown[]): void {
  const { keepPicture } = useStore().host;
  useEffect(() => {
    if (!keepPicture || !draw) return;
    const timer = setTimeout(() => keepPicture(draw(), caption), SETTLED_AFTER);
    return () => clearTimeout(timer);
  }, [caption, !draw, ...inputs]);
}
