import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { given } from "../core/answers";
import { useStore } from "../core/store";
import { CodeDialog } from "../ui/CodeDialog";
import { Prose } from "../ui/format";
import { OfferButton } from "../ui/OfferButton";

export function Banner({
  tone,
  children,
  onClose,
}: {
  tone: string;
  children: ComponentChildren;
  onClose?: () => void;
}) {
  return (
    <div class={`banner ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
      {onClose && (
        <button type="button" class="close" aria-label="Dismiss" onClick={onClose}>
          ×
        </button>
      )}
    </div>
  );
}

export function Busy({ text, onCancel }: { text: string; onCancel: () => void }) {
  return (
    <Banner tone="busy">
      <progress aria-label="Working" />
      <span>{text}</span>
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
    </Banner>
  );
}

/** A banner that stays away once dismissed, until its `subject` is another. */
function Dismissable({
  subject,
  tone,
  children,
}: {
  subject: unknown;
  tone: string;
  children: ComponentChildren;
}) {
  const dismissed = useSignal<unknown>(null);
  if (dismissed.value === subject) return null;
  return (
    <Banner tone={tone} onClose={() => (dismissed.value = subject)}>
      {children}
    </Banner>
  );
}

export function Banners() {
  const store = useStore();
  const [overview, branch, base] = [store.overview.value, store.branch.value, store.base.value];
  const notices = [store.notice.value, overview?.restriction, ...(overview?.notices ?? [])]
    .filter(Boolean)
    .join("\n");
  const [check, failure] = [branch?.check, branch?.failure ?? null];
  const place = check?.at;
  const showsConverter = useSignal(false);
  return (
    <>
      {store.lost.value && <Banner tone="bad">{store.lost.value}</Banner>}
      {store.busy.value && <Busy text={store.busy.value} onCancel={() => store.cancel()} />}
      {store.problem.value && store.problem.value !== store.lost.value && (
        <Banner tone="bad" onClose={() => (store.problem.value = null)}>
          <span>
            <Prose text={store.problem.value} />
          </span>
        </Banner>
      )}
      {notices && (
        <Dismissable subject={notices} tone="plain">
          <span>{notices}</span>
        </Dismissable>
      )}
      {failure !== null && !check && !store.step.value?.error && (
        <Dismissable subject={branch?.id} tone="bad">
          <span>
            The compile stopped at <b>{branch?.steps[failure]?.name}</b>. {branch?.steps[failure]?.trouble}
          </span>
          <button type="button" onClick={() => store.go(failure)}>
            Go to it
          </button>
        </Dismissable>
      )}
      {check && !store.busy.value && (
        <Dismissable
          subject={`${branch?.id} ${check.message}`}
          tone={{ ok: "good", inconclusive: "plain" }[check.verdict] ?? "bad"}
        >
          <span>
            <b>{check.verdict}.</b> <Prose text={check.message} />
          </span>
          {place && (
            <button type="button" onClick={() => store.visit(place)}>
              Show the fault
            </button>
          )}
          <OfferButton offer={check.remedy} />
          {check.converter && (
            <button type="button" onClick={() => (showsConverter.value = true)}>
              A converter to fill in
            </button>
          )}
        </Dismissable>
      )}
      {showsConverter.value && check?.converter && (
        <CodeDialog
          title="Fill this in, and give it as converters"
          answer={given(check.converter)}
          onClose={() => (showsConverter.value = false)}
        />
      )}
      {base && (
        <Banner tone="plain" onClose={() => store.navigate({ base: null })}>
          <span>
            Showing changes since <b>{base.branch.steps[base.step]?.name}</b>, step {base.step} of{" "}
            {base.branch.name}
            {base.branch.target !== branch?.target && ` (${base.branch.target ?? "no target"})`}.
          </span>
        </Banner>
      )}
    </>
  );
}
