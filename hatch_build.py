"""Builds the `mdat` package from the flat repository: copies the files, prefixing their imports."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MODULES = [
    path for path in sorted(Path(__file__).parent.glob("*.py")) if path.name != "hatch_build.py"
]


def prefix_imports(source: str) -> str:
    """`from models import X` becomes `from mdat.models import X`; `import data` is likewise."""
    names = "|".join(path.stem for path in MODULES)
    source = re.sub(rf"^( *)from ({names}) import ", r"\1from mdat.\2 import ", source, flags=re.M)
    return re.sub(rf"^( *)import ({names})$", r"\1from mdat import \2", source, flags=re.M)


class PackageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.package = Path(tempfile.mkdtemp())
        for path in MODULES:
            source = prefix_imports(path.read_text(encoding="utf-8"))
            (self.package / path.name).write_text(source, encoding="utf-8")
        shutil.copy(Path(self.root, "checksums.txt"), self.package)
        (self.package / "__init__.py").touch()
        (self.package / "py.typed").touch()
        build_data["force_include"][str(self.package)] = "mdat"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.package)
