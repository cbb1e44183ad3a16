import { useStore } from "../state/store";

export function QuietButton() {
  const { quiet } = useStore();
  return (
    <button
      type="button"
      aria-pressed={quiet.value}
      title="Leave out the T.int64(…) around numbers"
      onClick={() => (quiet.value = !quiet.value)}
    >
      Quiet
    </button>
  );
}
