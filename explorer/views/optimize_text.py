"""What `optimize` found, as sentences and a table."""

from explorer.analysis.lenses.vocabulary import listed
from explorer.model.text import duration, printable
from explorer.optimizer.goal import TUNED_BY, Optimization
from explorer.views import run_text
from explorer.views.terminal import table

UNOPTIMIZED = "TVM's unoptimized build"


def headline(found: Optimization) -> str:
    run = found.run
    at, now = f" at {_sizes(run.dims)}" if run.dims else "", duration(run.time.median_us if run.time else 0)
    return f"{run.function} takes {now} on {run.device} ({run.adapter}){at}. {speed_up(found)}"


def speed_up(found: Optimization) -> str:
    assert found.run.time is not None
    now = found.run.time.median_us
    ratio = max(found.before_us / now, now / found.before_us)
    change = f"{ratio:.{0 if ratio >= 10 else 1}f}× {'faster' if now < found.before_us else 'slower'} than"
    change = change if ratio >= 1.05 else "about the same as"
    sentence = f"This build is {change} the {duration(found.before_us)} of TVM's own build."
    if ratio >= 1.05 and abs(now - found.before_us) <= 2 * (found.run.time.spread_us or 0):
        return f"{sentence} The times vary so much that this may be only noise."
    return f"{sentence} At these sizes, keep TVM's own." if now >= 1.05 * found.before_us else sentence


def sentences(found: Optimization) -> list[str]:
    """Return what follows the headline: what it agrees with, and whatever was left undone."""
    sizes = [_sizes(each.dims) for each in found.tried if each.dims]
    where = f" at {'; '.join(sizes)}" if sizes[1:] else ""
    lines = [
        f"It agrees with {found.reference or UNOPTIMIZED}{where}. "
        f"The largest difference is {found.max_error:.2g}.",
        *(f"{each.name} was tried and undone. {each.reason}" for each in found.rejected),
    ]
    if plain := [name for name, rule in found.rules.items() if rule is None]:
        lines.append(f"No rule scheduled {listed(plain, 6)}.")
    if found.database:
        tuned = [name for name, rule in found.rules.items() if rule == TUNED_BY]
        outcome = f"It improved {listed(tuned, 3)}." if tuned else "The rules' own schedules were kept."
        lines.append(f"Tuning has timed {len(found.trials)} trials, kept in {found.database}. {outcome}")
    return [*lines, *found.notes]


def _sizes(dims: dict[str, int]) -> str:
    return ", ".join(f"{name} = {size}" for name, size in dims.items())


def kernel_rows(found: Optimization) -> list[tuple[str, ...]]:
    whole, kernels = sum(each.total_us for each in found.run.functions) or 1.0, found.run.kernels

    def row(name: str, calls: object, time: float, rule: str = "") -> tuple[str, ...]:
        return name, str(calls), duration(time), f"{time / whole:.1%}", rule

    shown = kernels[: run_text.MOST_KERNELS]
    rest = round(max(whole - sum(each.total_us or 0 for each in shown), 0.0), 3)
    return [
        ("kernel", "calls", "total", "share of the time", "scheduled by"),
        *(row(k.name, k.calls, k.total_us or 0, found.rules.get(k.name) or "nothing") for k in shown),
        row("the rest", "", rest),
    ]


def paragraphs(found: Optimization) -> list[str]:
    return [headline(found), *filter(None, [run_text.against_framework(found.run)]), *sentences(found)]


def summary(found: Optimization) -> str:
    lines = [*paragraphs(found), "", *table(kernel_rows(found), right=(1, 2, 3))]
    return printable("\n".join(lines))
