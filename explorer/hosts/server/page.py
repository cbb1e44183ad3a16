"""The page that each visitor of the app gets."""

import panel as pn

from explorer.hosts.component import RelaxViewer
from explorer.hosts.dispatch import Answer
from explorer.hosts.server import uploads
from explorer.hosts.server.access import Access
from explorer.hosts.server.client import Client

PAGE_STYLE = "html, body { height: 100%; margin: 0; overflow: hidden; color-scheme: light dark; }"

uploads.remove_leftovers()


def make_page() -> RelaxViewer:
    pn.extension(raw_css=[PAGE_STYLE])

    def connect(access: Access) -> Answer:
        client = Client(access, viewer.tell_of_change)
        pn.state.on_session_destroyed(lambda _: client.close())
        return client.answer

    viewer = RelaxViewer(connect, whole_app=True, sizing_mode="stretch_both", margin=0)
    return viewer
