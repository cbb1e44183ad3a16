"""The handlers of the viewer's requests, in files that mirror `protocol`. Importing this registers them."""

from explorer.views.replies import (
    browser,
    checks,
    drifting,
    editing,
    graphs,
    kernels,
    lineage,
    optimizing,
    runs,
    steps,
    text,
    threads,
    trials,
    work,
    workbench,
)

__all__ = [
    "browser",
    "checks",
    "drifting",
    "editing",
    "graphs",
    "kernels",
    "lineage",
    "optimizing",
    "runs",
    "steps",
    "text",
    "threads",
    "trials",
    "work",
    "workbench",
]
