"""What a process needs from its host: writable caches, and a supported platform."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from peerscope.cli.context import check_platform
from peerscope.settings import Settings
from peerscope_model.errors import InvalidInputError

CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TRITON_HOME")
KERNEL_SCRIPT = """
from peerscope.settings import Settings
Settings.load()
import tempfile, numba, huggingface_hub.constants

@numba.njit(cache=True)
def get_one():
    return 1

print(get_one.stats.cache_path, huggingface_hub.constants.HF_HUB_CACHE, tempfile.gettempdir())
"""


def test_libraries_use_the_home_directory_when_nothing_else_is_writable(tmp_path):
    # Permissions do not stop root, but no directory can be created where a file is.
    for name in ("__pycache__", "file"):
        (tmp_path / name).touch()
    (tmp_path / "kernel.py").write_text(KERNEL_SCRIPT)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", *CACHE_VARIABLES))
    }
    environment |= dict.fromkeys(("HOME", "TMPDIR"), str(tmp_path / "file")) | {
        "PEERSCOPE_HOME": str(tmp_path / "home")
    }
    output = subprocess.check_output([sys.executable, tmp_path / "kernel.py"], env=environment, text=True)
    assert [Path(path).is_relative_to(tmp_path / "home/cache") for path in output.split()] == [True] * 3


@pytest.mark.parametrize("is_writable", [True, False])
def test_downloaded_models_stay_in_use(tmp_path, monkeypatch, is_writable):
    (tmp_path / ".cache/huggingface/hub").mkdir(parents=True)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.setattr(os, "access", lambda path, mode: is_writable)
    Settings.load()
    assert ("XDG_CACHE_HOME" in os.environ) != is_writable
    assert os.environ.get("HF_HOME") == (None if is_writable else str(tmp_path / ".cache/huggingface"))


def test_only_linux_is_supported(monkeypatch):
    check_platform()
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(InvalidInputError, match="only on Linux, and this platform is darwin"):
        check_platform()
