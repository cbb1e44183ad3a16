"""TVM's own RPC server and tracker, on loopback."""

import socket

import pytest
from tvm import rpc
from tvm.rpc.tracker import Tracker

import explorer


@pytest.mark.releases
def test_a_module_runs_and_is_profiled_on_an_rpc_server():
    server = rpc.Server("127.0.0.1", 9300, 9399, silent=True)
    try:
        result = explorer.run("example:mlp", device=f"rpc://127.0.0.1:{server.port}", dims={"batch": 3})
    finally:
        server.terminate()
    assert result.max_error == 0 and f"127.0.0.1:{server.port}" in result.adapter
    assert len(result.kernels) == 5


def test_a_tracker_lends_a_server_by_its_key():
    tracker = Tracker("127.0.0.1", 9400, 9499, silent=True)
    server = rpc.Server(
        "127.0.0.1", 9300, 9399, key="board", tracker_addr=("127.0.0.1", tracker.port), silent=True
    )
    try:
        with pytest.raises(explorer.InputError, match="no server with the key other"):
            explorer.run("example:mlp", device=f"tracker://127.0.0.1:{tracker.port}/other")
        assert (
            explorer.run(
                "example:branches", device=f"tracker://127.0.0.1:{tracker.port}/board", profile=False
            ).max_error
            == 0
        )
    finally:
        server.terminate()
        tracker.terminate()


def test_a_closed_port_is_reported():
    with socket.socket() as reserved, pytest.raises(explorer.InputError, match="Cannot connect"):
        reserved.bind(("127.0.0.1", 0))
        explorer.run("example:mlp", device=f"rpc://127.0.0.1:{reserved.getsockname()[1]}")
