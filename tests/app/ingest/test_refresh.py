import polars as pl
import pytest

from peerscope.ingest import reconcile_import
from peerscope_model.errors import InvalidInputError

NAMES = ["Alder Pumps", "Birchline", "Cedar Freight", "Dovetail Labs", "Elmstead Foods", "Firwood Mining"]
VALUES = [910e6, 42e6, 3100e6, 150e6, 7e6, 560e6]


def build_export(ids="ABCDEF", names=NAMES, values=VALUES, currency="USD"):
    rows = (f"{row[0]},{row[1]},{row[2]}" for row in zip(ids, names, values, strict=False))
    return "\n".join([f"Company ID,Company,Market Cap ({currency})", *rows])


@pytest.fixture
def reconcile(parse_content):
    """Return a function that reconciles `content` with stored sources, given as their file contents."""

    def reconcile(content, stored_contents, source="vendor", *, is_source_explicit=False, force=False):
        stored = pl.concat(
            parse_content(text).parsed.companies.with_columns(source=pl.lit(name))
            for name, text in stored_contents.items()
        )
        parsed = parse_content(content).parsed
        return reconcile_import(parsed, source, stored, is_source_explicit=is_source_explicit, force=force)

    return reconcile


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_export(ids="BCDEFA"), "6 of 6 ids now have the name of another stored id"),
        (build_export(ids="ABCEFG"), "2 of 5 ids now have the name of another stored id"),
        (build_export(names=["Quoin", "Rushby", "Sable", "Tern", "Umber", "Vetch"]), "name another company"),
        (build_export(values=[1000 * value for value in VALUES]), "changes over 50 times for 6 of 6"),
        (build_export(values=VALUES[1:] + VALUES[:1]), "is another company's stored value for 6 of 6"),
    ],
)
def test_misaligned_refresh_requires_force(reconcile, content, message):
    with pytest.raises(InvalidInputError, match=message):
        reconcile(content, {"vendor": build_export()})
    assert reconcile(content, {"vendor": build_export()}, force=True)[0].report.warnings


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (build_export(values=[910e9, *VALUES[1:]]), "'A' from 910,000,000 USD to 910,000,000,000 USD"),
        (build_export(values=[9.1e6, *VALUES[1:]]), "'A' from 910,000,000 USD to 9,100,000 USD"),
        (build_export(currency="EUR"), "from 910,000,000 USD to 910,000,000 EUR"),
        (build_export(values=[""] * 6), "equity_value was known for 6 companies, and now for none"),
        (build_export(names=["Quoin", *NAMES[1:]]), "'A' was 'Alder Pumps' and is 'Quoin'"),
    ],
)
def test_implausible_change_is_imported_with_a_warning(reconcile, content, warning):
    [actual] = reconcile(content, {"vendor": build_export()})[0].report.warnings
    assert warning in actual


def test_ordinary_refresh_has_no_warning(reconcile):
    content = build_export(
        names=[f"{name.upper()} Inc." for name in NAMES],
        values=[160 * value for value in VALUES],
        currency="JPY",
    )
    assert reconcile(content, {"vendor": build_export()})[0].report.warnings == []


@pytest.mark.parametrize(
    ("old_name", "new_name"),
    [
        ("list_2026-03-06.csv", "list_2026-03-13.csv"),
        ("Peers Mar.xlsx", "Peers April.xlsx"),
        ("a.csv", "a (1).csv"),
    ],
)
def test_dated_file_refreshes_the_source_with_the_same_companies(reconcile, old_name, new_name):
    stored = {old_name: build_export()}
    assert reconcile(build_export(ids="ABCDE"), stored, new_name)[1] == old_name
    assert reconcile(build_export(ids="ABCDE"), stored, new_name, is_source_explicit=True)[1] == new_name
    assert reconcile(build_export(ids="UVWXYZ"), stored, new_name)[1] == new_name


def test_probable_refresh_under_another_name_requires_a_source(reconcile):
    with pytest.raises(InvalidInputError, match="5 of the 6 companies") as error:
        reconcile(build_export(ids="ABCDE"), {"screen.csv": build_export()}, "download.csv")
    assert "--source 'screen.csv'" in error.value.remedy


def test_ticker_of_another_company_gets_a_stable_generated_id(reconcile):
    stored = {"us": "Ticker,Name,Country\nALD,Alder Pumps,US\nIBX,Ion Beam Exchange Inc.,US\n"}
    content = "Ticker,Name,Country,Investors\nALD,Aldinga Gold,AU,Tern Fund\nIBX,IBE,AU,\n"
    parsed, _ = reconcile(content, stored)
    assert parsed.companies["id"].to_list() == ["aldinga-gold-au-ald", "IBX"]
    assert parsed.affiliations["company"].to_list() == ["aldinga-gold-au-ald"]
    assert "ALD stays 'Alder Pumps', and 'Aldinga Gold' is" in parsed.report.notes[-1]
    parsed, _ = reconcile(content, {"vendor": "id,name\naldinga-gold-au-ald,Aldinga Gold\n"})
    assert parsed.companies["id"][0] == "aldinga-gold-au-ald"


def test_supplied_id_of_another_company_is_rejected(reconcile):
    with pytest.raises(InvalidInputError, match="'1' is 'Birchline' here and 'Alder' in 'us'"):
        reconcile("id,name,website\n1,Birchline,b.example\n", {"us": "id,name,website\n1,Alder,a.example\n"})
