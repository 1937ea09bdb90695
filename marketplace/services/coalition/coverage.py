"""A copy of a trust rule that tells which way each of its conditions went, and how near each comparison was."""

import ast
from collections.abc import Hashable
from pathlib import Path
from sys import modules
from typing import Any, TypeVar

import numpy as np

from trustlayer.rules import TrustRule

Value = TypeVar("Value")

_NEARNESS = 24  # steps of distance between two numbers
_NUMBERS = int, float, np.float64, np.int64
_HOOK = "_trustlayer_coverage"


class Coverage:
    """`rule` is the copy. It covers the file that defines the rule, and is the rule itself if there is none.

    Nothing is noted while `subject` is None. Otherwise the same way through the code is another goal for each subject.
    """

    def __init__(self, rule: type[TrustRule]) -> None:
        self.subject: Hashable = None
        self._ways: set[tuple[int, Hashable, bool]] = set()
        self._gaps: set[tuple[int, Hashable, int]] = set()
        self._operands: dict[int, Any] = {}
        module = modules[rule.__module__]
        self.rule, file = rule, Path(getattr(module, "__file__", None) or "")
        if file.suffix == ".py" and getattr(module, rule.__name__, None) is rule:
            tree = ast.fix_missing_locations(_Instrumenter().visit(ast.parse(file.read_bytes())))
            names: dict[str, Any] = {key: value for key, value in vars(module).items() if key.startswith("__")}
            names[_HOOK] = self
            exec(compile(tree, file, "exec", dont_inherit=True), names)
            self.rule = names[rule.__name__]

    def distances(self) -> dict[Hashable, int]:
        """Returns how far the rule has stayed from each goal since the last call. One that it reached has 0."""
        found: dict[Hashable, int] = dict.fromkeys(sorted(self._ways), 0)
        for site, subject, gap in sorted(self._gaps):
            for side in -1, 0, 1:
                distance = 0 if side == (gap > 0) - (gap < 0) else max(abs(gap), 1)
                found[site, subject, side] = min(found.get((site, subject, side), distance), distance)
        self._ways, self._gaps = set(), set()
        return found

    def branch(self, site: int, condition: Value) -> Value:
        if self.subject is not None:
            self._ways.add((site, self.subject, bool(condition)))
        return condition

    def left(self, site: int, operand: Value) -> Value:
        self._operands[site] = operand
        return operand

    def right(self, site: int, operand: Any) -> Any:
        """Notes the gap to the operand on its left, as a share of their sizes. It may be the left of the next."""
        other, self._operands[site + 1] = self._operands[site], operand
        if self.subject is not None and type(operand) in _NUMBERS and type(other) in _NUMBERS:
            gap = (other - operand) / (abs(other) + abs(operand) or 1)
            if -1 <= gap <= 1:  # and so not infinity over infinity
                self._gaps.add((site, self.subject, int(gap * _NEARNESS) + int(gap > 0) - int(gap < 0)))
        return operand


class _Instrumenter(ast.NodeTransformer):
    """Passes each condition and each compared operand through a `Coverage`, which hands it back."""

    def __init__(self) -> None:
        self._sites = 0

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        match node:
            case ast.If() | ast.IfExp() | ast.While():
                node.test = self._branch(node.test)
            case ast.BoolOp():
                node.values[:-1] = map(self._branch, node.values[:-1])
            case ast.match_case():
                node.guard = node.guard and self._branch(node.guard)
                node.body.insert(0, ast.Expr(self._branch(ast.copy_location(ast.Constant(True), node.body[0]))))
            case ast.comprehension():
                node.ifs = list(map(self._branch, node.ifs))
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq(), *_]):
                first, self._sites = self._sites, self._sites + len(node.comparators) + 1
                node.left = _hooked("left", first, node.left)
                node.comparators = [_hooked("right", site, one) for site, one in enumerate(node.comparators, first)]
        return node

    def _branch(self, condition: ast.expr) -> ast.expr:
        self._sites += 1
        return _hooked("branch", self._sites - 1, condition)


def _hooked(method: str, site: int, value: ast.expr) -> ast.expr:
    hook = ast.Attribute(ast.Name(_HOOK, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(hook, [ast.Constant(site), value], []), value)
