"""Imported history and exchange rates."""

import random

import polars as pl
import pytest
from small_tables import dump_store, make_companies, make_tables

from peerscope.store import ImportBatch, history_blocks
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError


def make_entry(as_of, company_id="c000", **figures):
    return {"id": company_id, "as_of": as_of, **figures}


def read_history_rows(store, *columns):
    return store.read_dataset()[0].history.select(columns).rows()


def read_figures(store, company_id="c000"):
    """Return a company's figures, which a build and a single read must agree on."""
    fields = dict(store.read_company(company_id).fields)
    row = store.read_dataset()[0].companies.filter(id=company_id).row(0, named=True)
    assert {name: value for name, value in row.items() if value is not None} == fields
    return {name: value for name, value in fields.items() if name not in ("id", "name")}


def test_random_refreshes_store_and_count_every_row(store, monkeypatch):
    monkeypatch.setattr(history_blocks, "_COMPANY_CHUNK_SIZE", 3)
    generator, companies, old_rows = random.Random(0), make_companies(10), {}
    numbers = [None, 0.0, -1.5, 1e15 / 3, 5e-324, 1.7e308]
    for _ in range(6):
        new_rows = {key: row for key, row in old_rows.items() if generator.random() < 0.9}
        for _ in range(12):
            key = generator.choice(companies)["id"], generator.choice(["2020", "2020-06", "2021-06-30"])
            figures = {name: generator.choice(numbers) for name in ("revenue", "share_price", "cash")}
            new_rows[key] = make_entry(key[1], key[0], employees=generator.randrange(9), **figures)
        tables = make_tables(companies, history=new_rows.values())
        counts = store.import_source(tables, "vendor", force=True).counts["history"]
        unchanged_count = sum(old_rows.get(key) == row for key, row in new_rows.items())
        assert counts == {
            "added": len(new_rows.keys() - old_rows.keys()),
            "changed": len(new_rows.keys() & old_rows.keys()) - unchanged_count,
            "removed": len(old_rows.keys() - new_rows.keys()),
            "unchanged": unchanged_count,
        }
        assert store.read_dataset()[0].history.equals(tables.history.sort("id", "as_of"))
        old_rows = new_rows
    assert not store.import_source(tables, "vendor").has_changes


def test_block_format_has_every_history_column(store):
    entry = make_entry("2020", financials_as_of="2019", currency="EUR", value_basis="deal", employees=3)
    entry |= {
        name: index + 0.5 for index, (name, dtype) in enumerate(schema.HISTORY.items()) if dtype.is_float()
    }
    store.import_source(make_tables(make_companies(1), history=[entry]), "vendor")
    assert store.read_dataset()[0].history.to_dicts() == [entry]


def test_changed_price_or_rate_requires_a_build_but_changes_no_company(store):
    rate = {"currency": "NGN", "base": "USD", "date": "2024-01-02", "rate": 900.0}
    store.import_source(make_tables(make_companies(2)), "vendor")
    store.import_source(make_tables(history=[make_entry("2024-01-02", share_price=5)]), "prices")
    assert store.read_last_import_revision() == 2
    store.import_source(make_tables(rates=[rate]), "rates")
    store.import_source(make_tables(rates=[rate | {"rate": 950.0}]), "treasury")
    assert store.read_last_import_revision() == 4
    assert store.read_dataset()[0].exchange_rates.rows() == [("NGN", "USD", "2024-01-02", 950.0)]
    assert store.read_changes(1, limit=10).changed_companies == []


def test_company_without_figures_takes_its_latest(store):
    companies = make_companies(2, currency="EUR", employees=40)
    companies[1]["revenue"] = 7
    history = [
        make_entry("2022-12-31", equity_value=50, revenue=10, ebitda=2, employees=30),
        make_entry("2023-03-01", revenue=12, financials_as_of="2022-12-31"),
        make_entry("2023-06-30", equity_value=60, value_basis="market"),
        make_entry("2023-07-03", share_price=6),
        make_entry("2023-06-30", "c001", equity_value=9),
    ]
    store.import_source(make_tables(companies, history=history), "vendor")
    statements = {"currency": "EUR", "employees": 40, "revenue": 12, "financials_as_of": "2022-12-31"}
    value = {"equity_value": 60, "value_basis": "market", "as_of": "2023-06-30"}
    assert read_figures(store) == statements | value
    assert read_figures(store, "c001") == {"currency": "EUR", "employees": 40, "revenue": 7}

    # A value is not paired with statements of a year later, or in another currency.
    for entry in (make_entry("2024-06-30", revenue=15), make_entry("2023-07-31", revenue=15, currency="SEK")):
        revision = store.import_source(make_tables(history=[*history, entry]), "vendor", force=True).revision
        (company,) = store.read_changes(revision - 1, limit=10).changed_companies
        assert company.fields["revenue"] == 15
        assert read_figures(store) | {"id": "c000"} == {"currency": "EUR", "employees": 40} | entry


def test_sources_and_replaced_figures_merge_by_date(store):
    for as_of, value in (("2020", 1), ("2021", 999), ("2021", 2), ("2022", 888), ("2022", 3)):
        store.import_source(make_tables(make_companies(1, as_of=as_of, equity_value=value)), "vendor")
    store.import_source(
        make_tables(history=[make_entry("2021", share_price=5, cash=1, currency="USD")]), "prices"
    )
    store.import_source(
        make_tables(history=[make_entry("2021", cash=4), make_entry("2019", cash=8)]), "filings"
    )
    assert read_history_rows(store, "as_of", "equity_value", "share_price", "cash") == [
        ("2019", None, None, 8),
        ("2020", 1, None, None),
        ("2021", 2, 5, 4),
    ]
    assert store.read_history("c000")[-2:] == [
        {"as_of": "2021", "currency": "USD", "cash": 4, "share_price": 5},
        {"as_of": "2019", "cash": 8},
    ]


def test_undated_figures_are_dated_by_their_replacement(store, monkeypatch):
    monkeypatch.setattr("peerscope.store.tables.format_current_time", lambda: "2024-03-01T09:00:00+00:00")
    for revenue in (1, 999, 2):
        store.put_companies([Company({"id": "a", "name": "A", "revenue": revenue})])
    assert read_history_rows(store, "as_of", "revenue") == [("2024-02-29", 1)]


def test_deleted_company_loses_its_history(store):
    history = [make_entry("2020", company_id, revenue=1) for company_id in ("c000", "c001")]
    tables = make_tables(make_companies(2), history=history)
    store.import_source(tables, "vendor")
    store.delete_companies(["c000"])
    assert not store.import_source(tables, "vendor").has_changes
    store.put_companies([Company({"id": "c000", "name": "Another"})])
    assert (read_figures(store), read_history_rows(store, "id")) == ({}, [("c001",)])


def test_truncated_or_missing_history_needs_force(store):
    history = [make_entry(str(year), revenue=1) for year in range(1900, 2020)]
    store.import_source(make_tables(make_companies(1), history=history), "vendor")
    original_data = dump_store(store)
    for batch in (
        ImportBatch("vendor", make_tables(history=history[:60])),
        ImportBatch("vendor", make_tables(make_companies(1)), is_complete=True),
    ):
        with pytest.raises(InvalidInputError, match="of the 120 history rows"):
            store.import_batches([batch])
    assert dump_store(store) == original_data
    store.import_batches([batch], force=True)
    assert store.read_dataset()[0].history.equals(pl.DataFrame(schema=schema.HISTORY))
