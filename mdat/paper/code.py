"""A hash of the code that defines a run's model and loss."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any


def code_hash(parts: Iterable[Any]) -> str:
    """Of the files that define these functions and classes, torch's own aside.

    Comments, docstrings, layout and imports do not count, so a wheel agrees with its checkout.
    """
    own = (part for part in parts if not part.__module__.startswith("torch."))
    return hashlib.sha256("".join(sorted(set(map(_code, own)))).encode()).hexdigest()[:8]


def functions_of(train: Callable) -> list[Callable]:
    """The function or, for a `partial`, the functions that it joins."""
    if not isinstance(train, partial):
        return [train if inspect.isroutine(train) or inspect.isclass(train) else type(train)]
    given = filter(callable, (train.func, *train.args, *train.keywords.values()))
    return [function for part in given for function in functions_of(part)]


def differences(runs: Sequence[Mapping[str, Any]], script: str) -> str:
    """Which runs were made by which code; nothing if they agree, and with this `script`'s hash."""
    names: dict[str, list[str]] = {}
    for run in runs:
        names.setdefault(run.get("code", "not recorded"), []).append(run["name"])
    if len(names) > 1:
        groups = "; ".join(f"{', '.join(own)} ({code})" for code, own in names.items())
        return f"\nThese runs differ in the code of their model or loss: {groups}"
    if any(run.get("script", script) != script for run in runs):
        return "\nOther code made these runs. To score the present code, pass another --out."
    return ""


@cache
def _code(part: Any) -> str:
    for source in (sys.modules.get(part.__module__), part):  # a notebook has no file
        with suppress(OSError, TypeError, SyntaxError):
            return ast.unparse(_Bare().visit(ast.parse(inspect.getsource(source or part))))
    return part.__qualname__


class _Bare(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return (
            None if text or isinstance(node, ast.Import | ast.ImportFrom) else super().visit(node)
        )
