"""`relax-explorer devices`."""

from dataclasses import asdict

from explorer.api.progress import monitoring
from explorer.cli.options import (
    Json,
)
from explorer.cli.output import show
from explorer.execution import workers
from explorer.views import terminal


def devices(as_json: Json = False) -> int:
    """List the devices, and why any does not work."""
    with monitoring() as monitor:
        statuses = workers.jobs.survey(monitor)
    automatic = next((each.name for each in statuses if each.real_gpu), "cpu")
    rows = [(each.name, "works" if each.works else "absent", each.detail) for each in statuses]
    rows += [
        ("browser", "", "The GPU of whoever has the viewer open. Choose it in the Run tab."),
        ("remote", "", "Give rpc://HOST:PORT[/DEVICE] or tracker://HOST:PORT/KEY[/DEVICE] as the device."),
    ]
    text = "\n".join([*terminal.table(rows), f"auto chooses {automatic}."])
    show(as_json, lambda: {"auto": automatic, "devices": [asdict(each) for each in statuses]}, lambda: text)
    return 0
