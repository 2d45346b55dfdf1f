import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from peerscope.cli.context import load_settings
from peerscope_model.errors import InvalidInputError

ROOT = Path(__file__).parents[3]


def test_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        archived_paths = set(archive.namelist())
    for source_root in (ROOT / "app", ROOT / "client", ROOT / "model"):
        files = [
            path
            for path in source_root.glob("peerscope*/**/[!.]*")
            if path.is_file() and "__pycache__" not in path.parts
        ]
        assert {path.relative_to(source_root).as_posix() for path in files} <= archived_paths

    (tmp_path / "crm.csv").write_text("name\nAcme\n")
    script = "import peerscope.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": "site", "PEERSCOPE_HOME": "home", "PEERSCOPE_DATABASE_URL": ""}
    command = [sys.executable, "-c", script, "import", "crm.csv"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout.startswith(str(tmp_path / "site")) and "1 added" in result.stdout, result.stderr


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


@pytest.mark.parametrize("gpu_distribution", ["faiss-gpu", "faiss-gpu-cuvs"])
def test_cpu_and_gpu_faiss_together_are_rejected(tmp_path, monkeypatch, gpu_distribution):
    for name in ("faiss_cpu", gpu_distribution.replace("-", "_")):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InvalidInputError, match=f"pip uninstall faiss-cpu {gpu_distribution}`"):
        load_settings()
