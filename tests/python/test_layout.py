"""The folders show the design, and go on doing so."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES, PACKAGE = ROOT / "cpp" / "src", ROOT / "python" / "vinostream"


def test_each_cpp_folder_includes_only_those_before_it():
    order = re.findall(r"^\| `cpp/src/(\w+)`", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in SOURCES.iterdir())
    assert order.index("speech") < order.index("models")
    for file in SOURCES.rglob("*.?pp"):
        allowed = {"vinostream", *order[: order.index(file.relative_to(SOURCES).parts[0]) + 1]}
        assert set(re.findall(r'#include "([^/"]+)', file.read_text())) <= allowed, file


def test_only_the_platform_folder_includes_the_systems_headers():
    of_the_compiler_or_a_library = {"immintrin.h", "cpuid.h", "arm_neon.h", "pcre2.h"}
    for file in [*SOURCES.rglob("*.?pp"), *(ROOT / "python" / "bindings").glob("*.?pp")]:
        headers = set(re.findall(r"#include <(?!pybind11)(.+\.h)>", file.read_text()))
        assert file.parent.name == "platform" or headers <= of_the_compiler_or_a_library, file


def test_public_headers_and_the_bindings_of_pipelines_stay_public():
    for file in (ROOT / "cpp" / "include").rglob("*.hpp"):
        assert set(re.findall(r'#include "([^/"]+)', file.read_text())) <= {"vinostream"}, file
    for file in (ROOT / "python" / "bindings").glob("*.?pp"):
        assert '#include "pipelines/' not in file.read_text(), file


def imports_of(file):
    """The package's files that this one imports, also in a function or only for its types."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                paths = [
                    path
                    for stem in (base / name.name, base)
                    for path in (f"{stem}.py", f"{stem}.pyi", stem / "__init__.py")
                ]
                yield next(Path(path) for path in paths if Path(path).exists())


def test_no_python_modules_import_each_other_in_a_circle():
    graph = {file: set(imports_of(file)) for file in PACKAGE.rglob("*.py")}
    assert PACKAGE / "_text" / "chat.py" in graph[PACKAGE / "_text" / "llm.py"]
    graphlib.TopologicalSorter(graph).prepare()
    assert len(list(PACKAGE.glob("*.py"))) <= 12
