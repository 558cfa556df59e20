"""The oldest version of each dependency that pyproject.toml allows, under a few tests that use them all."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = [
    "test_languages_keywords_and_chunking",
    "test_the_file_must_be_an_upload",
    "test_a_websocket_keeps_its_place",
    "test_reasoning_effort_reaches_the_template",
    "test_a_refusal_names_the_field",
    "test_an_unknown_route_is_named",
    "test_each_revision_is_downloaded_once",
    "test_removing_a_model_spares",
    "test_every_command_has_help",
    "test_image.py",
]


@pytest.mark.skipif(not os.environ.get("VINOSTREAM_LOWER_BOUNDS"), reason="slow: set VINOSTREAM_LOWER_BOUNDS=1")
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="needs tomllib, and wheels of the oldest NumPy")
def test_the_oldest_versions_work(tmp_path):
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = project["dependencies"] + extras["server"] + extras["mic"]  # Beam alone takes a minute to install
    oldest = [f"{bound[1]}=={bound[2]}" for each in declared if (bound := re.match(r"([\w-]+)>=([\d.]+)", each))]
    install = ["pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", "--target", tmp_path, *oldest]
    subprocess.run([sys.executable, "-m", *install], check=True)

    tests = [ROOT / "tests" / "python" / part for part in ("cli", "hub", "server", "text/test_image.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pytest_timeout", "-k", " or ".join(SAMPLE), *tests]
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # the newer versions bring plugins
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
