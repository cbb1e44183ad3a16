import { PENDING } from "../../core/answers";
import { useStore } from "../../core/store";
import type { FindingGroup } from "../../protocol";
import { Prose } from "../../ui/format";
import { OfferButton } from "../../ui/OfferButton";
import { Unanswered } from "../../ui/Unanswered";

/** What the lenses have to point out at this step. */
export function Findings() {
  const store = useStore();
  const answer = store.isPainted.value ? store.answers.read("GetFindings", store.here.value) : PENDING;
  return (
    <section class="changes findings" aria-label="Findings" key={store.index.value}>
      {answer.value?.map((group, at) => (
        <Group group={group} isOpen={at === 0 || group.count === 1} />
      ))}
      {answer.value?.length === 0 && (
        <p class="quiet">
          Nothing new was found at this step. A finding is something that deserves a look, such as a shape
          that was lost. The strip marks each pass that has one.
        </p>
      )}
      <Unanswered answer={answer} />
    </section>
  );
}

function Group({ group, isOpen }: { group: FindingGroup; isOpen: boolean }) {
  const store = useStore();
  return (
    <details open={isOpen}>
      <summary>
        <span class="kind finding">{group.lens}</span> <Prose text={group.cause} />{" "}
        {group.count > 1 && <span class="count">× {group.count}</span>}
      </summary>
      <OfferButton offer={group.offer} />
      {group.items.map((item) => (
        <button
          type="button"
          class="row finding"
          onClick={() =>
            store.fromSide(() => {
              store.navigate({ lens: group.lens });
              store.select(item.variable, item.function, true);
            })
          }
        >
          <Prose text={item.message} />
        </button>
      ))}
    </details>
  );
}
