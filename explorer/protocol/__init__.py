"""All that the viewer and Python say to each other. The viewer's types are generated from here."""

from explorer.protocol import (
    app,
    drifting,
    editing,
    graphs,
    kernels,
    optimizing,
    pictures,
    runs,
    steps,
    summary,
    text,
    threads,
    workbench,
)

__all__ = [
    "app",
    "drifting",
    "editing",
    "graphs",
    "kernels",
    "optimizing",
    "pictures",
    "runs",
    "steps",
    "summary",
    "text",
    "threads",
    "workbench",
]
