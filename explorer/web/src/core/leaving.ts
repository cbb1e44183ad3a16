import { useEffect } from "preact/hooks";
import { useStore } from "./store";

const SETTLED_AFTER = 700;

/** Gives the host a picture of what is on screen, once `inputs` have settled, for a notebook to be saved with. */
export function useLeftPicture(
  caption: string,
  draw: (() => string | Promise<string>) | null,
  inputs: unknown[],
): void {
  const { keepPicture } = useStore().host;
  useEffect(() => {
    if (!keepPicture || !draw) return;
    let isLatest = true;
    const keep = async () => {
      const svg = await draw();
      if (isLatest) keepPicture(svg, caption);
    };
    // A picture that cannot be drawn leaves the last one, which has its own caption.
    const timer = setTimeout(() => keep().catch(() => {}), SETTLED_AFTER);
    return () => {
      isLatest = false;
      clearTimeout(timer);
    };
  }, [caption, !draw, ...inputs]);
}
