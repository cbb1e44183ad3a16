import type { Answer } from "../core/answers";
import { useStore } from "../core/store";
import { Prose } from "./format";

/**
 * Covers its pane while an answer is missing. A wait shows only after a moment, so that stepping does not
 * blink, and what the pane has kept from the step before is never left to pass for this one's.
 */
export function Unanswered({ answer }: { answer: Answer<unknown> }) {
  const store = useStore();
  if (answer.state === "given") return null;
  if (answer.state === "pending")
    return (
      <div class="unanswered pending" role="status">
        Working it out…
      </div>
    );
  return (
    <div class="unanswered" role="status">
      <p>
        {store.lost.value ? (
          "This is not known, since there is no connection."
        ) : (
          <Prose text={answer.message} />
        )}
      </p>
      {!store.lost.value && store.overview.value?.connected !== false && (
        <button type="button" onClick={() => store.retry()}>
          Try again
        </button>
      )}
    </div>
  );
}
