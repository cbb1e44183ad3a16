"""`relax-explorer devices`."""

import platform
from collections import Counter
from dataclasses import asdict, replace
from importlib import metadata
from typing import Annotated

from explorer.api.progress import monitoring
from explorer.cli.options import Json, flag, option
from explorer.cli.output import show
from explorer.execution import workers
from explorer.execution.devices.records import DeviceStatus
from explorer.model.errors import InputError
from explorer.views import terminal

PACKAGES = ("relax-explorer", "apache-tvm", "apache-tvm-ffi", "nvidia-cuda-nvrtc", "wgpu", "torch")
TEST_SECONDS = 300


def devices(
    test: Annotated[
        bool, flag("--test", "Try each working device, and print a table for a bug report.")
    ] = False,
    device: Annotated[str | None, option("D", "With --test, try only this device.")] = None,
    only: Annotated[
        str | None, option("WORD", "With --test, run only the tests named with this word.")
    ] = None,
    as_json: Json = False,
) -> int:
    """List the devices that can run a model, and say how to fix the others.

    Example: relax-explorer devices --test
    """
    if (device or only) and not test:
        raise InputError("--device and --only choose among the tests, so they need --test.")
    with monitoring() as monitor:
        statuses = workers.jobs.survey(monitor)
    automatic = next((each.name for each in statuses if each.real_gpu), "cpu")
    listing: dict[str, object] = {"auto": automatic, "devices": [asdict(each) for each in statuses]}
    if test:
        return _test(statuses, device, only or "", listing, as_json)
    rows = [(each.name, "works" if each.works else "absent", each.detail) for each in statuses]
    rows += [
        ("browser", "", "The GPU of whoever has the viewer open. Choose it in the Run tab."),
        ("remote", "", "Give rpc://HOST:PORT[/DEVICE] or tracker://HOST:PORT/KEY[/DEVICE] as the device."),
    ]
    show(as_json, lambda: listing, lambda: "\n".join([*terminal.table(rows), f"auto chooses {automatic}."]))
    return 0


def _test(
    statuses: list[DeviceStatus], device: str | None, only: str, listing: dict[str, object], as_json: bool
) -> int:
    from explorer.diagnose.device_tests import try_device

    statuses = [each for each in statuses if each.name != "simulator"]
    chosen = [each for each in statuses if device in (None, each.name)]
    if not chosen:
        raise InputError(f"The devices that can be tested are {', '.join(each.name for each in statuses)}.")
    if device and not chosen[0].works:
        raise InputError(f"Cannot test {device}. {chosen[0].detail}")
    with monitoring() as monitor:
        timed = replace(monitor, timeout=TEST_SECONDS)
        results = [row for each in chosen if each.works for row in try_device(each.name, only, timed)]
    if not results:
        raise InputError(f"No test has {only!r} in its name. Leave --only out to see them all.")
    installed = {each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()}
    versions = {"Python": platform.python_version()} | {n: installed[n] for n in PACKAGES if n in installed}
    counts = Counter(each.outcome for each in results)
    lines = [
        f"On {platform.platform()}, with {', '.join(map(' '.join, versions.items()))}.",
        "",
        *(f"- {each.name}: {'' if each.works else 'not tested. '}{each.detail}" for each in chosen),
        "",
        "| device | test | outcome | detail |",
        "| --- | --- | --- | --- |",
        *(f"| {' | '.join(cell.replace('|', '/') for cell in asdict(each).values())} |" for each in results),
        "",
        ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) + ".",
    ]
    show(as_json, lambda: listing | {"versions": versions, "tests": results}, lambda: "\n".join(lines))
    return int(counts["failed"] > 0)
