"""What `panel serve explorer/app.py` loads, once for each visitor."""

from explorer.hosts.server.page import make_page

if __name__.startswith("bokeh_app"):
    make_page().servable(title="Relax Explorer")
