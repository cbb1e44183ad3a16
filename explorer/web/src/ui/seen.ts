import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";

/** A reference for an element, and whether that has been on screen. */
export function useSeen<T extends Element>() {
  const [element, seen] = [useRef<T>(null), useSignal(false)];
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      seen.value ||= entries.some((each) => each.isIntersecting);
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, seen.value] as const;
}
