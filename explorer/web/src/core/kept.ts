import { useRef } from "preact/hooks";
import type { Answer } from "./answers";

/** The answer's value or, while it is pending, the one before. Show `Unanswered` over it. */
export function useKept<T>(answer: Answer<T>): T | undefined {
  const last = useRef(answer.value);
  if (answer.state !== "pending") last.current = answer.value;
  return last.current;
}
