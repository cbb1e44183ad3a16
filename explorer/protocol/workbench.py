"""Stepping a kernel's schedule, editing the kernel, and trying the edit beside the original."""

from typing import Literal

from msgspec import Struct

from explorer.execution.browser.plans import LaunchPlan
from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Command, Done, Job

Form = Literal["schedule", "tir"]


class OpenSchedule(Job[BranchStep], frozen=True):
    """As a branch, from just before the pass that scheduled the kernel."""

    branch: int
    kernel: str


class EditableText(Struct):
    """With a `refusal`, it cannot be edited in this form."""

    text: str
    about: str
    refusal: str | None


class KernelTexts(Struct):
    """`edited` is the form in which the user has changed it in this branch. `python` makes it as it is."""

    schedule: EditableText
    tir: EditableText
    edited: Form | None
    python: str


class GetKernelTexts(Command[KernelTexts], frozen=True):
    branch: int
    kernel: str


class EditKernel(Job[BranchStep], frozen=True):
    branch: int
    kernel: str
    form: Form
    text: str


class FigureRow(Struct):
    """`tone` is good or bad where the edit is known to be better or worse."""

    label: str
    original: str
    edited: str
    tone: str


class KernelTrial(Struct):
    """`verdict` is agrees, differs, hazard, fails, same or unknown.

    `original` names the branch that is compared with.
    """

    verdict: str
    message: str
    original: str
    rows: list[FigureRow]
    notes: list[str]


class TryKernel(Job[KernelTrial], frozen=True):
    """With the function, the sizes and the inputs of a run, or else its driver."""

    branch: int
    kernel: str
    device: str
    function: str
    dims: dict[str, str]
    inputs: bytes | None
    driver: str = ""


class GetTrialPlans(Command[list[LaunchPlan]], frozen=True):
    """The original's plan and the edit's, if the last trial is to be timed on the device `browser`."""


class TimeTrial(Command[Done], frozen=True):
    """Adds to that trial what the browser measured: the samples of each run, for the two plans in turn."""

    adapter: str
    samples: list[list[float]]
