"""Adds the top-level files and the released names to the wheel, as modules of `mdat`."""

import ast
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def prefix_imports(source: str, names: set[str]) -> str:
    """The source, with every import of one of these top-level modules taken from `mdat`."""

    def rewritten(alias: ast.alias) -> str:
        statement = f"import {ast.unparse(alias)}"
        return f"from mdat {statement}" if alias.name in names else statement

    lines = source.encode().splitlines(keepends=True)  # a node's columns count bytes
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        if isinstance(node, ast.Import) and any(alias.name in names for alias in node.names):
            new = "; ".join(map(rewritten, node.names))
        elif isinstance(node, ast.ImportFrom) and node.module in names:
            new = ast.unparse(node).replace("from ", "from mdat.", 1)
        else:
            continue
        own = slice(node.lineno - 1, node.end_lineno)
        before, after = lines[own][0][: node.col_offset], lines[own][-1][node.end_col_offset :]
        lines[own] = [before + new.encode() + after]
    return b"".join(lines).decode()


class PackageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, self.added = Path(self.root), Path(tempfile.mkdtemp())
        if version == "editable":  # which reads the checkout itself
            return
        top = list(root.glob("*.py"))
        released = [p for p in root.glob("compat/*.py") if not (root / "mdat" / p.name).exists()]
        for path in top + released:
            source = prefix_imports(path.read_text(encoding="utf-8"), {p.stem for p in top})
            (self.added / path.name).write_text(source, encoding="utf-8")
        adapters = root / "compat/format2"
        shutil.copytree(
            adapters, self.added / adapters.name, ignore=shutil.ignore_patterns("*.pyc")
        )
        build_data["force_include"][str(self.added)] = "mdat"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.added)
