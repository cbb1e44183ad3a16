"""Times a model in the framework that it came from, side by side with TVM's build of it."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from explorer.execution.devices.cpu import use_all_cores
from explorer.execution.profiles.call_times import timing
from explorer.execution.results import FrameworkTime, RunData, Timing
from explorer.execution.runner import LoadedCall
from explorer.frontends import registry
from explorer.frontends.source import Source
from explorer.model.errors import describe

FEWEST_ROUNDS, MOST_ROUNDS = 3, 15
NAP_SECONDS, MOST_NAPS = 0.01, 50
# A build that is slower than this is not run again just to take turns.
TAKES_TURNS_US = 500_000

# Makes a few calls, after one that warms the caches up, and gives the microseconds of each.
Turn = Callable[[], list[float]]


def timed_in_turn(turns: Sequence[Turn], budget: float) -> list[Timing]:
    """Time several things in about `budget` seconds. They take turns, so a busy machine slows them alike."""
    samples, deadline = [list[float]() for _ in turns], time.perf_counter() + budget
    for done in range(MOST_ROUNDS):
        if done >= FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for turn, own in zip(turns, samples, strict=True):
            _wait_for_quiet()
            own += turn()
    return [timing(each) for each in samples]


def _wait_for_quiet() -> None:
    """Threads spin for a while after their work, and would slow whichever is timed next."""
    for _ in range(MOST_NAPS):
        used = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - used < NAP_SECONDS / 10:
            return


def turn_of(call: Callable[[], object]) -> Turn:
    def turn() -> list[float]:
        marks = [(call(), time.perf_counter())[1] for _ in range(4)]
        return [(end - start) * 1e6 for start, end in itertools.pairwise(marks)]

    return turn


def with_framework(data: RunData, own: LoadedCall, model: Source, budget: float, notes: list[str]) -> RunData:
    try:
        native = registry.frontend_of(model).native(model, threads := use_all_cores())
        (call := native.prepare(list(data.inputs.values())))()
    except Exception as error:  # Passes may have changed the parameters, for one.
        notes.append(f"The model's own framework was not timed. {describe(error).splitlines()[0]}")
        return data
    takes_turns = data.time is not None and data.time.median_us < TAKES_TURNS_US
    theirs, *ours = timed_in_turn([turn_of(call), *([own.turn] if takes_turns else [])], budget)
    return replace(
        data,
        time=next(iter(ours), data.time),
        framework=FrameworkTime(native.name, threads, theirs.median_us),
    )
