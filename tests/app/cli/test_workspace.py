from pathlib import Path

import pytest

from peerscope_client import Client


@pytest.mark.parametrize("uses_key", [True, False], ids=["http", "store"])
def test_commands_import_export_audit_and_erase(run_cli, service, monkeypatch, uses_key):
    name = f"fund-{uses_key}"
    _, secret = service.store.keys.create_key("analyst", workspace=name)
    options = f"--key {secret}" if uses_key else f"--workspace {name}"
    monkeypatch.setenv("PEERSCOPE_HOME", str(service.settings.home))
    Path("pipeline.csv").write_text("Company,Summary\nProject Heron,Fast chargers for electric vans.\n")

    assert "1 added" in run_cli(f"workspace import pipeline.csv --map Summary=description {options}").out
    run_cli(f"workspace export exported {options}")
    assert "Project Heron" in Path("exported/companies.csv").read_text()
    assert "pipeline.csv" in run_cli(f"workspace audit {options}").out
    run_cli(f"workspace erase --yes {options}")
    with Client(service.url, secret) as client:
        assert list(client.iter_private_companies()) == []
        client.import_private_data("exported")
        (row,) = client.iter_private_companies()
        assert row.description == "Fast chargers for electric vans."
        assert [entry.action for entry in client.iter_audit_log()] == ["import", "erase", "export", "import"]
        client.delete_private_company(row.id)
        assert client.get_workspace().usage.companies == 0


def test_unknown_workspace_is_rejected(run_cli):
    assert (
        "No key has the workspace 'fnud'" in run_cli("workspace erase --yes --workspace fnud", status=1).err
    )
