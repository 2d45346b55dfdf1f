"""The `peerscope-client` distribution, and its re-export as `peerscope.client`."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import peerscope.client
import peerscope_client

PROJECT_DIRECTORY = Path(__file__).parents[2] / "client"
HEAVY_PACKAGES = {"torch", "numpy", "polars", "fastapi", "sqlalchemy", "peerscope_model"}


def read_project_metadata(directory):
    return tomllib.loads((directory / "pyproject.toml").read_text())["project"]


def test_peerscope_client_reexports_every_public_name():
    assert peerscope.client.__all__ == peerscope_client.__all__
    for name in peerscope_client.__all__:
        assert getattr(peerscope.client, name) is getattr(peerscope_client, name)


@pytest.mark.parametrize("module", ["peerscope.client", "peerscope_client"])
def test_import_loads_no_heavy_package(module):
    code = f"import sys, {module}; print({HEAVY_PACKAGES} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_metadata_matches_the_service_and_requires_only_httpx_and_pydantic():
    client, service = map(read_project_metadata, (PROJECT_DIRECTORY, PROJECT_DIRECTORY.parent))
    assert {Requirement(line).name for line in client["dependencies"]} == {"httpx", "pydantic"}
    assert set(client["dependencies"]) <= set(service["dependencies"])
    assert (client["version"], client["requires-python"]) == (service["version"], service["requires-python"])


def test_wheel_imports_without_the_service_or_optional_packages(tmp_path):
    (wheel,) = WheelBuilder(str(PROJECT_DIRECTORY)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site/peerscope_client/py.typed").is_file()
    # A None entry in sys.modules makes that import fail.
    blocked_modules = dict.fromkeys([*HEAVY_PACKAGES, "peerscope", "rich", "msgspec"])
    code = (
        f"import sys; sys.modules.update({blocked_modules}); import peerscope_client; "
        "list(peerscope_client.Client('http://service.example').batch([])); print(peerscope_client.__file__)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    assert output.startswith(str(tmp_path / "site"))
