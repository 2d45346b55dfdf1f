import pytest
from running import service, unsafe_company  # noqa: F401


@pytest.fixture(autouse=True)
def _isolate_environment(monkeypatch):
    """Keep tests from using the developer's service URL or API key."""
    for name in ("PEERSCOPE_URL", "PEERSCOPE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
