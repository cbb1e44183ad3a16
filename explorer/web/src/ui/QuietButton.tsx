import { useStore } from "../core/store";

export function QuietButton() {
  const { quiet } = useStore();
  return (
    <button
      type="button"
      aria-pressed={quiet.value}
      title="Leave out the T.int64(…) around numbers"
      onClick={() => (quiet.value = !quiet.value)}
    >
      Hide T.int64
    </button>
  );
}
