"""Changing a trace and saving it. A change replies with the step to look at."""

from typing import Literal

from msgspec import Struct

from explorer.compiler.passlist import PassInfo
from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Command, Done, Job, Request


class PassList(Struct):
    """`options` gives the type of each PassContext option."""

    passes: list[PassInfo]
    options: dict[str, str]


class ListPasses(Request[PassList], frozen=True):
    pass


class ApplyPasses(Job[BranchStep], frozen=True):
    branch: int
    step: int
    passes: str
    options: str


class Rebuild(Job[BranchStep], frozen=True):
    """A new branch: `passes`, then those that the user chose in this branch, and then the build.

    The build is for `target`, or else for the branch's own.
    """

    branch: int
    passes: str
    options: str
    target: str = ""


class Undo(Command[BranchStep], frozen=True):
    branch: int


class Redo(Command[BranchStep], frozen=True):
    branch: int


class RenameBranch(Command[BranchStep], frozen=True):
    branch: int
    name: str


class DeleteBranch(Command[BranchStep], frozen=True):
    branch: int


class FollowJobs(Request[Done], frozen=True):
    """Relays the progress of the jobs that another page started, and is answered when they have ended."""

    slow = outlives_page = True


class KeepDraft(Request[Done], frozen=True):
    """Keeps what the user has typed or chosen with the open trace. No `text` drops it."""

    key: str
    text: str | None


class GetDrafts(Request[dict[str, str]], frozen=True):
    pass


class DownloadedFile(Struct):
    """`holds` is a sentence on what is in the file."""

    data: bytes
    holds: str


class Download(Request[DownloadedFile], frozen=True):
    slow = True
    format: Literal["rxtrace", "html"]
