import atexit
import gc
import os
import shutil
import socket
import sys
from functools import cache

import pytest
import typer.main
from hypothesis import settings

from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from tests.support import need_engine
from trustlayer import TrustLayer
from trustlayer.chain.engines import ENGINES
from trustlayer.offchain.ipfs.gateways import is_public_gateway

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", derandomize=False, deadline=None, database=None, max_examples=2_000, print_blob=True)
settings.load_profile("seeded")

# No test may reach the endpoint, or spend the key, of whoever runs it.
for name in [name for name in os.environ if name.startswith(("OPENAI_", "TRUSTLAYER_"))]:
    if name != "TRUSTLAYER_TEST_MODEL":
        del os.environ[name]

# Nor a public IPFS gateway. With a gateway of the user's own none is asked, and subprocesses inherit this one: a port
# that is held but never listens, so every connection is refused.
_no_gateway = socket.socket()
_no_gateway.bind(("127.0.0.1", 0))
atexit.register(_no_gateway.close)
os.environ["TRUSTLAYER_IPFS_GATEWAY"] = f"http://127.0.0.1:{_no_gateway.getsockname()[1]}"


def _refuse_public_gateways(event, arguments):
    """Stops a test that unsets the variable, before the name is even looked up."""
    if event == "socket.getaddrinfo" and is_public_gateway(str(arguments[0])):
        raise AssertionError(f"a test tried to reach {arguments[0]}")


sys.addaudithook(_refuse_public_gateways)

pytest_plugins = ["tests.servers", "tests.faults", "tests.gateways", "tests.viewing"]

typer.main.get_command = cache(typer.main.get_command)  # it reads every command's signature, on each call


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every imported module and collected test
    gc.set_threshold(50_000)


@pytest.fixture(params=ENGINES)
def engine(request):
    need_engine(request.param)
    return request.param


@pytest.fixture
def layer():
    return TrustLayer.local()


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A small run of the default scenario. Tests that change it take `run_copy`."""
    scenario = load_scenario("warrants", ["seeds=2", "market.rounds=6"])
    return run(scenario, tmp_path_factory.mktemp("run"), workers=1)


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run.path, tmp_path / "copy")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Commands keep their index, and their record of spending, in the user's folders."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
