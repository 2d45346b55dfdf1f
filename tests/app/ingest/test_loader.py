from random import Random

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from peerscope.ingest import read_company_list, read_paths
from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError

COMPANIES_CSV = "id,name,website\n007,Acme,acme.example\nNA,Bolt,\nc3,Bolt,\nc4,Cedar,\n"


@pytest.fixture
def directory(write_file):
    return write_file("data/companies.csv", COMPANIES_CSV).parent


def test_directory_of_mixed_formats_is_read_without_opening_label_files(parse_paths, write_file, directory):
    write_file(
        "data/relations.tsv",
        "source\ttarget\ttype\tdate\n007\tNA\tCompetitors\t1000\nNA\tc3\tSupplies\t2011-06\n",
    )
    write_file("data/affiliations.jsonl", '{"company": "007", "party": "p1", "weight": "25%"}\n' * 2)
    pl.DataFrame({"id": ["p1"], "name": ["Alder"], "kind": ["Investor"], "aum": [5]}).write_parquet(
        directory / "parties.parquet"
    )
    for name in ("cr.csv", "valuation.csv", "eval/companies.csv", "~$companies.xlsx", "notes.csv"):
        write_file(f"data/{name}", b"\xff")
    result = parse_paths([directory])
    assert result.parsed.relations.rows() == [
        ("007", "NA", "competitor", None, None),
        ("NA", "c3", "Supplies", None, "2011-06"),
    ]
    assert result.parsed.affiliations.rows() == [("007", "p1", "investor", None, 0.25, None)]
    assert result.parsed.parties.rows() == [("p1", "Alder", "investor", '{"aum":5}')]
    for message in (
        "(row 2 '1000')",
        "no table has that name: notes.csv",
        "read once: 1 row of affiliations",
    ):
        assert message in result.report_text


@pytest.mark.parametrize("row_count", [0, 5, 300])
def test_repeated_relations_are_deduplicated_in_order(parse_paths, directory, monkeypatch, row_count):
    monkeypatch.setattr("peerscope.ingest.loader._HASH_BATCH_ROWS", 7)
    monkeypatch.setattr("peerscope.ingest.typed_values._FLOAT_CHUNK_SIZE", 7)
    choices = [["007", "NA"], ["c3", "c4"], ["competitor", "x"], [None, 1.0, 1.234], [None, "2011"]]
    rows = [tuple(map(Random(seed).choice, choices)) for seed in range(row_count)]
    pl.DataFrame(rows, schema.RELATIONS, orient="row").write_parquet(directory / "relations.parquet")
    result, distinct_rows = parse_paths([directory]), list(dict.fromkeys(rows))
    assert result.parsed.relations.rows() == distinct_rows
    repeat_count = row_count - len(distinct_rows)
    assert (f"read once: {repeat_count} row" in result.report_text) == (repeat_count > 0)


def test_workbook_sheets_are_read_as_separate_tables(parse_paths, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "all.xlsx") as workbook:
        pl.DataFrame({"source": [1], "target": [2], "type": ["investment"]}).write_excel(
            workbook, "Relations"
        )
        pl.DataFrame({"id": [1, 2], "name": ["A", "B"]}).write_excel(workbook, "Companies")
    result = parse_paths([tmp_path / "all.xlsx"])
    assert (result["id"], result.list_links("relations", "source", "target")) == (["1", "2"], [("1", "2")])


def test_links_resolve_unique_names_and_domains(parse_paths, write_file, directory):
    write_file("data/relations.csv", "source,target\nAcme Inc.,Cedar\nacme.example,Bolt\nold,c4\n")
    with pytest.raises(InvalidInputError, match="--map type="):
        parse_paths([directory])
    result = parse_paths([directory], "type=competitor", known_ids={"old"})
    assert result.list_links("relations", "source", "target") == [
        ("007", "Bolt"),
        ("007", "c4"),
        ("old", "c4"),
    ]
    assert "1 name no company (row 3 'Bolt')" in result.report_text


@pytest.mark.parametrize("seed", range(5))
def test_links_round_trip_through_a_spreadsheet_csv(parse_paths, write_file, directory, seed):
    rng = Random(seed)
    links = {
        (*rng.sample(["007", "NA", "c3"], 2), rng.randrange(10**6) / 4, rng.randint(1, 28)) for _ in range(9)
    }
    cells = [
        (source, target, str(weight).replace(".", ","), f"{day}.3.2020")
        for source, target, weight, day in links
    ]
    for name, header in (
        ("relations", "From;To;Weight;Date;Type"),
        ("affiliations", "Company;Party;Stake;Since;Kind"),
    ):
        write_file(
            f"data/{name}.csv",
            "\r\n".join(["Our links", "", header, *(";".join([*row, "x"]) for row in cells), ";;;;"]),
        )
    result = parse_paths([directory])
    expected = sorted((source, target, weight, f"2020-03-{day:02}") for source, target, weight, day in links)
    assert result.list_links("relations", "source", "target", "weight", "date") == expected
    assert result.list_links("affiliations", "company", "party", "weight", "date") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("companies.tsv", "name\nA\n", "both companies.csv and companies.tsv"),
        ("relations.csv", "source,target,type\n1,2,competitor\n", "'1' is not the id of any company"),
        ("affiliations.csv", "company,party\n007,p\n007,\n", "row 3, column 'party': the cell is empty"),
        ("vectors.npy", "1,2", "not an array of numbers"),
    ],
)
def test_invalid_directory_is_rejected(parse_paths, write_file, directory, name, content, message):
    write_file(f"data/{name}", content)
    with pytest.raises(InvalidInputError, match=message):
        parse_paths([directory])


def test_vectors_are_read_from_a_file_or_a_column(parse_paths, parse_content, directory):
    np.save(directory / "vectors.npy", vectors := np.arange(8.0).reshape(4, 2))
    np.testing.assert_array_equal(parse_paths([directory]).parsed.vectors, vectors)
    assert parse_content('name,embedding\nA,"[1, 2]"\nB,\n').parsed.vectors.tolist() == [[1, 2], [0, 0]]
    for invalid_vectors, message in (
        (vectors[:3], "3 vectors for 4 companies"),
        (vectors * np.nan, "row 1: a vector holds NaN"),
    ):
        np.save(directory / "vectors.npy", invalid_vectors)
        with pytest.raises(InvalidInputError, match=message):
            parse_paths([directory])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Acme\nTarget\nDomain\n", ["Acme", "Target", "Domain"]),
        ("# Exported today\n# By: Pat\nCompany\nBolt\n", [{"name": "Bolt"}]),
        ("Our portfolio\n\nCompany\nBolt\n", [{"name": "Bolt"}]),
        ("Acme, Inc.\nBolt\nCedar\n", ["Acme, Inc.", "Bolt", "Cedar"]),
        ("Account ID,Name,Owner\n12,Acme,Pat\n", [{"id": "12", "name": "Acme"}]),
        ("Symbol\nNA\n", [{"ticker": "NA"}]),
        ("Name;About\n;Makes pumps\nBolt;\n", [{"description": "Makes pumps"}, {"name": "Bolt"}]),
    ],
)
def test_company_list_is_read_with_or_without_a_header(write_file, text, expected):
    assert read_company_list(write_file("list.csv", text)) == expected


@pytest.mark.parametrize("text", ["id,revenue\nA,5e6\n", "Company ID,Name,Sales\nA,,5e6\n"])
def test_partial_row_gets_no_name_or_currency(write_file, text):
    companies = read_paths([write_file("a.csv", text)], require_names=False).companies
    assert companies.select("id", "name", "currency", "revenue").rows() == [("A", None, None, 5e6)]
