"""The wheel where the engine cannot be built. `.ci/run` installs and runs the one where it can."""

import os
import subprocess
import sys
from zipfile import ZipFile

import pytest

import hatch_build
from tests.support import TESTS


def build(tmp_path, choice, cargo):
    """Builds a wheel with nothing on the PATH, or only a cargo that runs this shell command."""
    if cargo:
        (tmp_path / "cargo").write_text(f"#!/bin/sh\n{cargo}\n")
        (tmp_path / "cargo").chmod(0o755)
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    environment = os.environ | {"PATH": str(tmp_path), "TRUSTLAYER_BUILD_ENGINE": choice}
    return subprocess.run(command, cwd=TESTS.parent, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("choice", "cargo", "said"), [("", None, "not on the PATH"), ("", "exit 101", "cargo failed"), ("no", "exit 0", "")]
)
def test_without_a_working_cargo_the_wheel_is_pure_python(tmp_path, choice, cargo, said):
    assert said in build(tmp_path, choice, cargo).stderr
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    with ZipFile(wheel) as files:
        assert [name for name in files.namelist() if "/_revm." in name] == ["trustlayer/chain/local/_revm.pyi"]


@pytest.mark.parametrize(("choice", "said"), [("yes", "was not built: cargo is not"), ("1", "Set it to yes or no")])
def test_a_wheel_that_must_have_the_engine_is_never_built_without_it(tmp_path, choice, said):
    built = build(tmp_path, choice, None)
    assert (built.returncode, said in built.stderr, list(tmp_path.iterdir())) == (1, True, [])


@pytest.mark.parametrize(("age", "is_kept"), [(-60, True), (60, False)])
def test_an_editable_install_without_cargo_keeps_an_engine_unless_it_is_stale(tmp_path, monkeypatch, age, is_kept):
    source, library = tmp_path / "engine/Cargo.toml", tmp_path / hatch_build.EXTENSION
    for file in (source, library):
        file.parent.mkdir(parents=True)
        file.touch()
    os.utime(library, (0, source.stat().st_mtime - age))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv(hatch_build.CHOICE, raising=False)
    hatch_build.EngineHook(str(tmp_path), {}, None, None, "", "wheel").initialize("editable", {})
    assert library.exists() == is_kept
