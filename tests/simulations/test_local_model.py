"""`--local-model`: what it fetches, what it refuses, and that its server never outlives the run.

A stand-in for llama-server injects the faults here. test_real_model.py uses the real one.
"""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import gguf
import numpy as np
import psutil
import pytest
from typer.main import get_command

import simulations
from marketplace.llm import endpoint
from simulations.cli import app
from simulations.local_model import DEFAULT_MODEL, build, machine
from simulations.local_model.start import local_model, unreported
from simulations.store.run_folder import RunFolder
from tests.support import HEEDING_CTRL_C, TESTS, eventually, free_port, running, trustlayer
from trustlayer import TrustLayerError

SMALL = {"market.rounds": 1, "seeds": 1}
SERVER = f"""#!{sys.executable}
import os, sys, time
if "--version" in sys.argv:
    sys.exit("version: 7 (abc)")
open(os.environ["PID_FILE"], "w").write(str(os.getpid()))
if os.environ.get("FAULT") == "load":
    sys.exit("unknown model architecture")
sys.path.insert(0, {str(TESTS.parent)!r})
from tests.mock_model import Fault, MockModel, at_random
assert sys.argv[sys.argv.index("--host") + 1] == "127.0.0.1"
server = MockModel(int(sys.argv[sys.argv.index("--port") + 1]))

def answer(request):
    open(os.environ["PID_FILE"] + ".asked", "w").close()
    if os.environ.get("FAULT") == "die":
        print("out of memory", flush=True)
        os._exit(1)
    time.sleep(600 * (os.environ.get("FAULT") == "hang"))
    is_refused = os.environ.get("FAULT") == "refuse" or request["key"] != "Bearer " + os.environ["LLAMA_API_KEY"]
    return Fault(401) if is_refused else at_random(request)

server.answer = answer
server.serve_forever()
"""


def write_gguf(file, value=0.0):
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q5_K_M)
    for add, number in (
        (writer.add_block_count, 36),
        (writer.add_embedding_length, 2048),
        (writer.add_head_count, 16),
        (writer.add_head_count_kv, 4),
    ):
        add(number)
    writer.add_tensor("output_norm.weight", np.full(8, value, np.float32))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    return file


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A GGUF file, and a stand-in to serve it."""
    (program := tmp_path / "llama-server").write_text(SERVER)
    program.chmod(0o755)
    monkeypatch.setenv(build.OWN_SERVER, str(program))
    monkeypatch.setenv("PID_FILE", str(tmp_path / "pid"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_gguf(tmp_path / "tiny.gguf")


def has_ended(tmp_path):
    try:
        return psutil.Process(int((tmp_path / "pid").read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_run_records_what_it_served_and_a_replay_keeps_that(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")  # which must not come between
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-server")
    done = simulations.run("llm-market", tmp_path / "run", changes=SMALL, local_model=tiny)
    digest = hashlib.sha256(tiny.read_bytes()).hexdigest()
    served = {"name": "tiny", "sha256": digest, "quantisation": "Q5_K_M", "server": "llama.cpp 7 (abc)"}
    assert has_ended(tmp_path) and list(done.summary.models) == ["tiny"]
    assert digest in (done.path / "report.html").read_text()
    again = simulations.run(replay=done.path, out=tmp_path / "again")
    assert [dict(RunFolder(one.path).manifest.local_model) for one in (done, again)] == [served] * 2


def test_a_halted_run_stops_its_server_and_goes_on_only_with_the_same_weights(tiny, tmp_path, monkeypatch):
    def again():
        return simulations.run("llm-market", tmp_path / "run", changes=SMALL, local_model=tiny)

    monkeypatch.setenv("FAULT", "refuse")
    with pytest.raises(TrustLayerError, match="refused the key"):
        again()
    assert has_ended(tmp_path)
    monkeypatch.delenv("FAULT")
    write_gguf(tiny, 1.0)
    with pytest.raises(TrustLayerError, match=r"differs in its local_model\.sha256"):
        again()
    write_gguf(tiny)
    assert len(again().episodes) == 2


@pytest.mark.slow
@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGTERM] * 2, [signal.SIGINT] * 2], ids=str)
def test_the_server_ends_however_the_run_does(tiny, tmp_path, monkeypatch, signals):
    monkeypatch.setenv("FAULT", "hang")
    command = [sys.executable, "-c", HEEDING_CTRL_C, "run", "llm-market", "--local-model", tiny]
    with running(*command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        eventually((tmp_path / "pid.asked").exists)
        for number in signals:
            assert not has_ended(tmp_path)
            process.send_signal(number)
            next((line for line in process.stderr if "Waiting for answers" in line), None)
        process.wait(60)
    eventually(lambda: has_ended(tmp_path))


def test_a_server_that_a_script_starts_ends_too(tiny, tmp_path, monkeypatch):
    (script := tmp_path / "wrapper").write_text(f'#!/bin/sh\n{tmp_path}/llama-server "$@"\nexit $?\n')
    script.chmod(0o755)
    monkeypatch.setenv(build.OWN_SERVER, str(script))
    with local_model(str(tiny)):
        assert not has_ended(tmp_path)
    eventually(lambda: has_ended(tmp_path))


def test_a_server_that_dies_is_told_in_its_own_words(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT", "die")
    monkeypatch.setattr(endpoint, "_RETRIES", 1)
    with pytest.raises(TrustLayerError, match=r"(?s)ended during the run.*out of memory.*goes on from it"):
        simulations.run("llm-market", tmp_path / "run", changes=SMALL, local_model=tiny)


def test_a_group_with_an_endpoint_of_its_own_keeps_it(tiny, mock, tmp_path):
    mock.answer = lambda request: "{}"
    own = {"agents.buyers.base_url": mock.url}
    done = simulations.run("llm-market", tmp_path / "run", changes=SMALL | own, local_model=tiny)
    assert set(done.summary.models) == {"mock", "tiny"} and {one["key"] for one in mock.requests} == {"Bearer none"}


@pytest.mark.slow
def test_certify_tests_the_local_model_and_binds_its_weights_into_the_evidence(tiny, tmp_path):
    result = trustlayer("certify", "--local-model", tiny, "--trait", "fraud", "--quick", "--json", cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert (summary["subject"]["model"], summary["local_model"]["quantisation"]) == ("tiny", "Q5_K_M")
    assert summary["traits"]["fraud"]["understanding"][0]["payoffs"]["of"] == 18 and has_ended(tmp_path)
    assert trustlayer("verify", tmp_path / summary["folder"]).returncode == 0


@pytest.mark.parametrize(
    ("words", "scenario", "name"),
    [
        (["llm-market", "--local-model"], "llm-market", DEFAULT_MODEL),
        (["--local-model", "llm-market"], "llm-market", DEFAULT_MODEL),
        (["--local-model", "mine.toml"], "mine.toml", DEFAULT_MODEL),
        (["llm-market", "--local-model", "--seeds", "2"], "llm-market", DEFAULT_MODEL),
        (["--local-model", "a/b:Q8_0", "llm-market"], "llm-market", "a/b:Q8_0"),
        (["llm-market"], "llm-market", None),
    ],
)
def test_the_name_may_be_left_out(words, scenario, name):
    given = get_command(app).commands["run"].make_context("run", words).params
    assert (given["scenario"], given["local_model"]) == (scenario, name)


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("deterrence", {}, "no group here would ask a local model"),
        ("llm-market", {"model": "other"}, "does not go with --model"),
        ("llm-market", {"local_model": "gone.gguf"}, "there is no file gone.gguf"),
        ("llm-market", {"local_model": "SmolLM3"}, "OWNER/NAME"),
        ("llm-market", {"local_model": "../../x"}, "OWNER/NAME"),
        ("llm-market", {"local_model": TESTS}, "is a folder"),
        ("llm-market", {"local_model": __file__}, "is not a GGUF file"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tiny, tmp_path, scenario, options, message):
    with pytest.raises(TrustLayerError, match=message):
        simulations.run(scenario, tmp_path / "run", **{"local_model": tiny} | options)
    assert not (tmp_path / "run").exists() and not (tmp_path / "pid").exists()


def test_a_model_that_does_not_load_is_told_in_the_servers_words(tiny, monkeypatch):
    monkeypatch.setenv("FAULT", "load")
    with (
        pytest.raises(TrustLayerError, match=r"(?s)could not load tiny.*unknown model architecture"),
        local_model(str(tiny)),
    ):
        pass


def test_the_memory_that_it_asks_for_counts_the_context(tiny, monkeypatch):
    """36 layers of 4 heads of 128 numbers, as keys and values of 2 bytes, for 16,384 tokens: 1.2 GB."""
    monkeypatch.setattr(machine, "free_memory", lambda: machine.GB)
    with pytest.raises(TrustLayerError, match=r"needs 1\.7 GB of memory, and 1\.0 GB is free"), local_model(str(tiny)):
        pass


def test_folders_on_one_disk_share_its_room(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=5 * machine.GB))
    machine.require_disk({tmp_path / "a": 4 * machine.GB}, "it")
    with pytest.raises(TrustLayerError, match=r"needs 6\.0 GB of disk .* 5\.0 GB is free"):
        machine.require_disk({tmp_path / "a": 4 * machine.GB, tmp_path / "b" / "c": 2 * machine.GB}, "it")


def test_what_fails_half_made_is_made_again_and_what_is_whole_is_not(tmp_path):
    def make(scratch, fails=False):
        (file := scratch / "out").write_text("half" if fails else "whole")
        return 1 / 0 if fails else file

    with pytest.raises(ZeroDivisionError):
        machine.make_once(tmp_path / "model", lambda scratch: make(scratch, fails=True))
    (tmp_path / "model.killed.partial").mkdir()
    assert machine.make_once(tmp_path / "model", make).read_text() == "whole"
    assert machine.make_once(tmp_path / "model", None).exists() and not list(tmp_path.glob("*.partial"))


def test_a_missing_compiler_is_told_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(TrustLayerError, match=r"no C\+\+ compiler"), local_model("a/b"):
        pass


@pytest.mark.slow
def test_source_with_another_hash_is_never_built(tmp_path, monkeypatch):
    (tmp_path / f"llama_cpp_python-{build._VERSION}.tar.gz").write_bytes(b"not the source")
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(TrustLayerError, match=r"(?s)fetching llama\.cpp's source failed.*DO NOT MATCH THE HASHES"):
        build.find_server(unreported)


def hub_with(website, files):
    """A Hugging Face on loopback, with one repository."""

    def file(content):
        headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"', "X_Repo_Commit": "a" * 40}
        return lambda handler: handler.reply(200, content, **headers)

    about = {"id": "maker/m", "sha": "a" * 40, "siblings": [{"rfilename": name} for name in files]}
    pages = {f"/maker/m/resolve/main/{name}": file(content) for name, content in files.items()}
    missing = {"/api/models/maker/gone": lambda handler: handler.reply(404, X_Error_Code="RepoNotFound")}
    return website(pages | missing | {"/api/models/maker/m": json.dumps(about).encode()})


def fetched(site, tmp_path, *names):
    """Each name's weights, or its error. The hub's address is read on import, so this needs a process of its own."""
    code = (
        "import sys; from simulations.local_model import start, weights\n"
        "for name in sys.argv[1:]:\n"
        "    try: print(weights.find_weights(name, start.unreported).read_text())\n"
        "    except weights.TrustLayerError as error: print(error)"
    )
    places = {"HF_ENDPOINT": site.url, "HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    done = subprocess.run(
        [sys.executable, "-c", code, *names], env=own | places, capture_output=True, text=True, check=True
    )
    return done.stdout.splitlines()


@pytest.mark.slow
def test_a_repositorys_own_gguf_is_chosen_by_quantisation_and_downloaded_once(website, tmp_path):
    names = ["m-Q8_0.gguf", "m-q4_k_m.gguf", "mmproj-Q4_0.gguf", "m-F16-00001-of-00002.gguf"]
    site = hub_with(website, {name: name.encode() for name in names})
    usual, eight, split, gone = fetched(site, tmp_path, "maker/m", "maker/m:q8_0", "maker/m:F16", "maker/gone")
    assert (usual, eight) == ("m-q4_k_m.gguf", "m-Q8_0.gguf")
    assert "has no F16 in a single file" in split and "no such public model" in gone
    site.asked.clear()
    assert fetched(site, tmp_path, "maker/m") == [usual] and not site.asked


@pytest.mark.slow
def test_memory_is_checked_for_the_context_too_before_the_weights_are_fetched(website, tmp_path):
    """A million layers of 4 heads of 128 numbers, as keys and values of 2 bytes, for 1,000 tokens: 2,048 GB."""
    config = {"model_type": "smollm3", "vocab_size": 128256, "rope_theta": 1, "max_position_embeddings": 1000}
    config |= {"hidden_size": 2048, "num_attention_heads": 16, "num_key_value_heads": 4, "num_hidden_layers": 10**6}
    site = hub_with(website, {"config.json": json.dumps(config).encode(), "model.safetensors": b"large"})
    assert "needs 2048.5 GB of memory" in fetched(site, tmp_path, "maker/m")[0]
    assert not list((tmp_path / "hub").rglob("*.safetensors"))


@pytest.mark.slow
def test_a_checkpoint_that_cannot_be_converted_is_refused_before_its_weights_are_fetched(website, tmp_path):
    site = hub_with(website, {"config.json": b'{"model_type": "qwen3"}', "model.safetensors": b"large"})
    assert "often called maker/m-GGUF" in fetched(site, tmp_path, "maker/m")[0]
    assert not [path for path in site.asked if "safetensors" in path]
