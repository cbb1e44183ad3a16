"""Compares the values of two runs as the second one makes them, with the first one's kept on disk."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from explorer.numerics.tolerance import Array, Difference

K = TypeVar("K", bound=Hashable)
IN_MEMORY = 32 * 2**20
# Past this many bytes, a value that is computed many times is kept only the first time.
MOST_BYTES = 2**31


class ValueStore:
    """One run's values. A binding may have several, as it does over the steps of a decode."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 (it goes with this object)
        self._offsets: dict[Hashable, list[int]] = defaultdict(list)

    def add(self, key: Hashable, arrays: list[Array]) -> None:
        end = self._file.seek(0, 2)
        if end < MOST_BYTES or key not in self._offsets:
            self._offsets[key].append(end)
            pickle.dump(arrays, self._file, pickle.HIGHEST_PROTOCOL)

    def get(self, key: Hashable, occasion: int = 0) -> list[Array]:
        """Return the arrays that it held on that occasion, or none if they are not known."""
        if occasion >= len(self._offsets.get(key, ())):
            return []
        self._file.seek(self._offsets[key][occasion])
        return pickle.load(self._file)


class Comparison(Generic[K]):
    """Call it with each of the candidate's values. `differences` then has every pair, in the order of time.

    `pair` gives the reference's key for one of the candidate's. `judge` gives the difference between the
    reference's arrays and the candidate's, or None if they cannot be compared.

    For a value that agrees, the call returns the reference's arrays. A runner that goes on with those shows
    each operator's own error, since rounding can neither add up nor be magnified.
    """

    def __init__(
        self,
        reference: ValueStore,
        pair: Callable[[K], Hashable | None],
        judge: Callable[[K, list[Array], list[Array]], Difference | None],
    ) -> None:
        self._reference, self._pair, self._judge = reference, pair, judge
        self._occasions: Counter[K] = Counter()
        self.differences: dict[K, Difference] = {}

    def __call__(self, key: K, actual: list[Array]) -> list[Array] | None:
        self._occasions[key] += 1
        expected = self._reference.get(self._pair(key), self._occasions[key] - 1)
        difference = self._judge(key, expected, actual) if expected else None
        if difference is None or self.differences.get(key):
            return None
        self.differences.pop(key, None)
        self.differences[key] = difference
        return expected if difference.max_error and not difference else None

    @property
    def wrong(self) -> list[K]:
        return [key for key, difference in self.differences.items() if difference]


def first_wrong(
    nodes: Sequence[tuple[Iterable[K], Iterable[K]]], start: Iterable[K], wrong: Mapping[K, bool]
) -> K | None:
    """Return the earliest wrong value that reaches one in `start` with no right value on the way.

    Each node has the values that it reads and those that it writes. `wrong` omits what was not compared.
    """
    wanted, found = set(start), None
    for reads, writes in reversed(nodes):
        reached = [key for key in writes if key in wanted and wrong.get(key, True)]
        found = next((key for key in reached if key in wrong), found)
        wanted.update(reads if reached else ())
    return found
