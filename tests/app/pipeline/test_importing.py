"""Importing files into the store, and exporting it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from small_tables import dump_store

from peerscope import demo
from peerscope.ingest import parse_company
from peerscope.pipeline.exporting import export_store
from peerscope.pipeline.importing import group_paths_by_source, import_paths
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.audit import read_entries
from peerscope_model.errors import InvalidInputError


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", overlay_limit=2)


@pytest.fixture
def store(settings):
    with Store.open(settings) as store:
        yield store


def write_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_each_path_is_a_source_and_auxiliary_files_join_the_first(tmp_path, monkeypatch):
    relations, first, second = (
        write_file(tmp_path / name, "") for name in ("relations.csv", "a.csv", "b.csv")
    )
    assert group_paths_by_source([relations, first, second], None) == {
        "a.csv": [first, relations],
        "b.csv": [second],
    }
    assert group_paths_by_source([relations], None) == {"relations.csv": [relations]}
    assert group_paths_by_source([first, second], "vendor") == {"vendor": [first, second]}
    monkeypatch.chdir(tmp_path)
    assert list(group_paths_by_source([Path()], None)) == [tmp_path.name]


def test_import_of_several_sources_is_atomic(settings, store, tmp_path):
    first = write_file(tmp_path / "a.csv", "id,name\na,A\n")
    second = write_file(tmp_path / "b.csv", "id,name\nb,Bolt\nc,C\n")
    import_paths(settings, store, [first, second])
    write_file(first, "id,name\na,A\nd,D\n")
    write_file(second, "id,name\nb,Bolt\n")
    with pytest.raises(InvalidInputError, match=r"1 of the 2 companies of source 'b\.csv'"):
        import_paths(settings, store, [first, second])
    assert store.read_company_ids() == {"a", "b", "c"}


def test_directory_replaces_every_table_and_file_only_its_tables(settings, store, tmp_path):
    companies_path = write_file(tmp_path / "vendor/companies.csv", "id,name\na,A\nb,Bolt\n")
    relations_path = write_file(tmp_path / "vendor/relations.csv", "source,target,type\na,b,competitor\n")
    import_paths(settings, store, [companies_path.parent])
    relations_path.unlink()
    import_paths(settings, store, [companies_path], "vendor")
    assert store.read_company("a").relations
    import_paths(settings, store, [companies_path.parent], force=True)
    assert not store.read_company("a").relations


def test_file_with_a_later_date_in_its_name_refreshes_its_source(settings, store, tmp_path):
    rows = [f"c{index},Maker of {chr(65 + index) * 5}\n" for index in range(20)]
    import_paths(
        settings, store, [write_file(tmp_path / "screener_03-06.csv", "".join(["id,name\n", *rows]))]
    )
    later_path = write_file(tmp_path / "screener_03-13.csv", "".join(["id,name\n", *rows[1:]]))
    assert "Imported source 'screener_03-06.csv':" in import_paths(settings, store, [later_path])
    assert len(store.read_company_ids()) == 19


def test_history_and_rate_files_join_the_source_of_the_companies(settings, store, tmp_path):
    paths = [
        write_file(tmp_path / "history.csv", "id,as_of,revenue\na,2023-12-31,9000000000\n"),
        write_file(tmp_path / "exchange_rates.csv", "currency,base,date,rate\nNGN,USD,2024-01-02,900\n"),
        write_file(tmp_path / "lagos.csv", "id,name,currency\na,A,NGN\n"),
    ]
    lines = import_paths(settings, store, paths)
    assert [line for line in lines if line.startswith("Imported")] == ["Imported source 'lagos.csv':"]
    assert store.read_company("a").fields["revenue"] == 9e9

    export_store(store, tmp_path / "export")
    other_settings = Settings(home=tmp_path / "other")
    with Store.open(other_settings) as other_store:
        import_paths(other_settings, other_store, [tmp_path / "export"])
        assert dump_store(other_store) == dump_store(store)
        assert other_store.read_exchange_rates().rows() == [("NGN", "USD", "2024-01-02", 900)]


def test_import_and_export_are_audited(settings, store, tmp_path):
    path = write_file(tmp_path / "a.csv", "id,name\na,A\n")
    for is_dry_run in (True, False):
        import_paths(settings, store, [path], dry_run=is_dry_run)
    export_store(store, tmp_path / "export")
    entries = [(entry["action"], entry["source"]) for entry in read_entries(store.database, "default")]
    assert entries == [("export", None), ("import", "a.csv")]


def test_unchanged_file_is_skipped_unless_shadowed_or_remapped(settings, store, tmp_path):
    def is_skipped(**options):
        return "is unchanged" in import_paths(settings, store, [path], skip_unchanged=True, **options)[0]

    path = write_file(tmp_path / "a.csv", "id,name,blurb\na,A,Tin toys\n")
    assert [is_skipped(), is_skipped()] == [False, True]
    write_file(path, "id,name,blurb\na,B,Tin toys\n")
    assert [is_skipped(), is_skipped()] == [False, True]
    import_paths(settings, store, [write_file(tmp_path / "b.csv", "id,name\na,C\n")])
    assert not is_skipped()
    assert store.read_company("a").fields["name"] == "B"
    assert not is_skipped(mapping=["blurb=industry"])


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_export_round_trips(settings, store, tmp_path, file_format):
    vectors = np.random.default_rng(0).random((40, 3), np.float32)
    store.import_source(replace(demo.generate_dataset(40), vectors=vectors), "demo")
    edge_cases = [
        {"id": "007", "name": "=1+1", "description": 'Says "hi",\nthen; leaves', "ebitda": -5, "cash": 0},
        {"id": "NA", "name": "'=quoted", "country": "Namibia", "keywords": ["-a", "b, c"], "as_of": "2011"},
        {"id": "-1", "name": "@home", "revenue": 1234.567, "revenue_growth": 12.5, "pe": 1.5, "tags2": ["x"]},
        {"id": demo.LISTED, "name": "Revalued", "equity_value": 1e15 / 3, "currency": "JPY"},
        {"id": "+2", "name": "None", "relations": [{"target": "-1", "type": "supplier", "weight": 0.5}]},
    ]
    store.put_companies([parse_company(record) for record in edge_cases])
    output_directory = tmp_path / "export"
    export_store(store, output_directory, file_format)
    if file_format == "csv":
        assert ",'=1+1," in (output_directory / "companies.csv").read_text()

    other_settings = Settings(home=tmp_path / "other")
    with Store.open(other_settings) as other_store:
        for _ in range(2):
            import_paths(other_settings, other_store, [output_directory])
        assert dump_store(other_store) == dump_store(store)
        assert other_store.read_history(demo.LISTED) == store.read_history(demo.LISTED) != []
        np.testing.assert_array_equal(other_store.read_dataset()[0].vectors, store.read_dataset()[0].vectors)
    with pytest.raises(InvalidInputError, match="not an empty directory"):
        export_store(store, output_directory, file_format)
