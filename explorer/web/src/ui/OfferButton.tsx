import { useSignal } from "@preact/signals";
import { useStore } from "../core/store";
import type { Offer } from "../protocol";

export function OfferButton({ offer }: { offer: Offer | null }) {
  const store = useStore();
  const value = useSignal(offer?.suggestion ?? "");
  if (!offer || !store.branch.value?.can_edit) return null;

  function accept(event: Event) {
    event.preventDefault();
    if (!offer) return;
    const passes = offer.suggestion === null ? offer.passes : offer.passes.replace("{}", () => value.value);
    const { branch, step } = store.here.value;
    if (offer.rebuild) store.command("Rebuild", { branch, passes, options: offer.options, target: "" });
    else store.command("ApplyPasses", { branch, step, passes, options: offer.options });
  }

  return (
    <form class="offer" onSubmit={accept}>
      {offer.suggestion !== null && (
        <label>
          {offer.label}
          <input
            value={value}
            size={Math.min(offer.suggestion.length + 2, 24)}
            onInput={(event) => (value.value = event.currentTarget.value)}
          />
        </label>
      )}
      <button type="submit" disabled={!!store.busy.value}>
        {offer.suggestion === null ? offer.label : "Try"}
      </button>
    </form>
  );
}
