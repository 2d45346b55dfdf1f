"""Settings: their documentation, their export to child processes, and path resolution."""

import re
from pathlib import Path

from peerscope.settings import ENVIRONMENT_PREFIX, Settings

OPERATIONS_PAGE = Path(__file__).parents[2] / "docs/operations.md"


def test_every_setting_is_documented():
    documented = re.findall(rf"^\| `{ENVIRONMENT_PREFIX}(\w+)` \|", OPERATIONS_PAGE.read_text(), re.MULTILINE)
    assert set(documented) == {name.upper() for name in Settings.model_fields}


def test_exported_environment_reproduces_the_settings(monkeypatch):
    settings = Settings(cors_origins="https://a.example, https://b.example", run_jobs=False)
    monkeypatch.setenv("PEERSCOPE_REDIS_URL", "redis://inherited.example")
    for name, value in settings.export_environment().items():
        monkeypatch.setenv(name, value)
    assert Settings() == settings
    assert len(settings.cors_origins) == 2


def test_relative_text_model_directory_becomes_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/small").mkdir(parents=True)
    assert Settings(text_model="models/small").text_model == str(tmp_path / "models/small")
    assert Settings(text_model="publisher/small").text_model == "publisher/small"
