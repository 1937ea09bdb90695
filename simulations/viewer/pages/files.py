"""The stored files that the viewer passes on: a report, and the scenarios and tests that repeat a finding."""

from pathlib import Path
from typing import Any

from simulations.store.folder import ResultFolder
from simulations.viewer.address import Address
from simulations.viewer.blocks import Link, Links
from simulations.viewer.root import Root

_SHOWN = ("report.html", "summary.json", "scenario.json", "attack*.toml", "equilibrium.toml", "foundry/test/*.t.sol")


def links(folder: ResultFolder[Any], at: Address) -> Links:
    return Links("Open", [Link(name, at.top("file", name=name)) for name in _names(folder)], title="Files")


def stored_file(root: Root, at: Address) -> Path:
    folder = root.open(at["in"])
    return root.within(folder.path, at.choice("name", _names(folder)))


def _names(folder: ResultFolder[Any]) -> list[str]:
    found = (file for pattern in _SHOWN for file in sorted(folder.path.glob(pattern)) if file.is_file())
    return [file.relative_to(folder.path).as_posix() for file in found]
