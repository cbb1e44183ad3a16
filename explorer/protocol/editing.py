"""Changing a trace and saving it. A change replies with the step to look at."""

from typing import Literal

from msgspec import Struct

from explorer.compiler.passlist import PassInfo
from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Command, Request


class PassList(Struct):
    """`options` gives the type of each PassContext option."""

    passes: list[PassInfo]
    options: dict[str, str]


class ListPasses(Request[PassList], frozen=True):
    pass


class ApplyPasses(Command[BranchStep], frozen=True):
    branch: int
    step: int
    passes: str
    options: str


class Rebuild(Command[BranchStep], frozen=True):
    """A new branch: `passes`, then those that the user chose in this branch, and then the build."""

    branch: int
    passes: str
    options: str


class Undo(Command[BranchStep], frozen=True):
    branch: int


class Redo(Command[BranchStep], frozen=True):
    branch: int


class DownloadedFile(Struct):
    """`holds` is a sentence on what is in the file."""

    data: bytes
    holds: str


class Download(Request[DownloadedFile], frozen=True):
    slow = True
    format: Literal["rxtrace", "html"]
