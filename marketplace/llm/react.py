"""The tools of the ReAct scaffold (Yao et al. 2022). They tell a seat nothing that it was not shown."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from marketplace.llm.forms import form, read_object
from marketplace.llm.memory import Memory

MAX_STEPS = 3
_TOOLS = ["calculate", "recall", "decide"]

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}


def step_form(tool_input: str) -> dict[str, Any]:
    """Returns the schema of one step. `tool_input` says what a tool takes."""
    tools = "calculate does arithmetic, recall shows one earlier round, and decide ends your thinking."
    return form(
        {
            "thought": {"type": "string", "maxLength": 500, "description": "What you still need to work out."},
            "tool": {"type": "string", "enum": _TOOLS, "description": tools},
            "input": {"type": "string", "maxLength": 200, "description": tool_input},
        }
    )


def read_step(text: str) -> tuple[str, str] | str:
    """Returns the tool and its input, or what is wrong."""
    given = read_object(text)
    if isinstance(given, str):
        return given
    if given.get("tool") not in _TOOLS:
        return "it names no tool"
    return given["tool"], str(given.get("input", ""))[:200].strip()


def observe(tool: str, given: str, memory: Memory) -> str:
    try:
        if tool == "recall":
            return memory.recall(int(given), int(given)) or "You remember nothing of that round."
        return f"{_value(ast.parse(given, mode='eval').body):g}"
    except (SyntaxError, ValueError, ArithmeticError, KeyError, MemoryError):
        return "recall takes a round's number." if tool == "recall" else "calculate takes numbers and + - * / ( )."


def _value(node: Any) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_value(node.operand))
    raise ValueError(node)
