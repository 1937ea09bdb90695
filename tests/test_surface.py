"""A program written against a release keeps working."""

import ast
import re
import subprocess
import sys

import pytest

from tests.support import TESTS
from tests.surface import PACKAGES, Parameters, broken, lacking, public_packages, recorded, surface

ROOT = TESTS.parent


def test_nothing_that_was_released_is_gone():
    assert broken(recorded(), surface()) == []


def test_all_that_the_docs_show_is_recorded():
    assert lacking(surface(), recorded()) == [], "if it is meant to be kept for good, run `python -m tests.surface`"


def test_a_lost_name_a_moved_parameter_and_a_lost_default_are_all_noticed():
    before = {"gone": [], "give": ["0:agent", "1:value", "tag?", "sender"]}
    after = {"give": ["0:value", "1:agent", "tag", "sender?"]}
    assert lacking(before, after) == ["gone", "give 0:agent", "give 1:value", "give tag?"]


def test_a_new_parameter_needs_a_default_but_a_new_field_does_not():
    before = {"give": ["0:agent"], "Order": ["buyer"]}
    after = {"give": Parameters(["0:agent", "1:value?", "sender"]), "Order": ["buyer", "seller"]}
    assert broken(before, after) == ["give sender"]


def test_the_docs_and_examples_import_only_public_names():
    public = {package.__name__: package.__all__ for package in public_packages()}
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    codes = [code for page in pages for code in re.findall(r"^```python.*?\n(.*?)^```", page.read_text(), re.S | re.M)]
    codes += [example.read_text() for example in (ROOT / "examples").glob("*.py")]
    imports = [node for code in codes for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
    ours = [(node.module, one.name) for node in imports if node.module.startswith(PACKAGES) for one in node.names]
    assert len(ours) > 20 and [(module, name) for module, name in ours if name not in public.get(module, ())] == []


@pytest.mark.slow
def test_a_users_type_checker_needs_no_plugin_for_our_names(tmp_path):
    (tmp_path / "use.py").write_text(
        "from trustlayer import Registration, TrustLayer\n"
        "def use(layer: TrustLayer) -> int:\n"
        "    file = Registration(name='a', x402_support=True, supported_trust=[])\n"
        "    return layer.identity.register(file, sender=layer.accounts[0])\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "use.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_each_package_says_that_it_is_typed():
    assert all((ROOT / package / "py.typed").is_file() for package in PACKAGES)
