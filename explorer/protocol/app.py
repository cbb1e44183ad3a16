"""What a host answers itself: the app's gallery and opening a trace, and the widget's code and picture."""

from typing import Literal

from msgspec import Struct

from explorer.protocol.messages import Command, Done, Request


class Example(Struct):
    """`passes` have to run before its build."""

    name: str
    summary: str
    source: str
    passes: str


class Home(Struct):
    """`restriction` says why the visitor may not run code, and is None for one who may."""

    restriction: str | None
    examples: list[Example]
    traces: list[str]
    launched: str | None
    targets: tuple[str, ...]
    largest_text: int
    largest_upload: int


class Unlock(Request[bool], frozen=True):
    """Presents a token to a served page. The reply says whether the page may now run code."""

    needs_token = False
    token: str


class GetHome(Request[Home], frozen=True):
    needs_token = False


class Browse(Request[Done], frozen=True):
    """Opens what every visitor may see."""

    needs_token = False
    slow = True
    what: Literal["example", "trace"]
    name: str
    target: str


class Upload(Request[Done], frozen=True):
    total: int
    offset: int
    data: bytes


class Open(Command[str], frozen=True):
    """`content` is an example's name, the text, or the upload's name. The reply is a key for `Resume`."""

    what: Literal["example", "text", "upload", "launched"]
    content: str
    module: str
    passes: str
    target: str
    dims: str = ""
    converters: str = ""


class Resume(Command[Literal["kept", "replayed", "gone"]], frozen=True):
    """Goes back to what was opened under `key`. If only its recipe is left, that is replayed."""

    key: str


class GetBundle(Request[str], frozen=True):
    pass


class KeepPicture(Request[Done], frozen=True):
    """Puts the graph into the output that a notebook saves. `caption` says where the user is."""

    svg: str
    caption: str
