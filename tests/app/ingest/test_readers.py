"""Every reader gives the same companies, whatever the file's format and layout."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime, timedelta
from random import Random

import polars as pl
import pytest
import xlsxwriter

from peerscope.ingest import files, readers
from peerscope_model.errors import InvalidInputError

SPECIAL_WORDS = ["Müller", "O'Turn", 'the "best"', "a, b", "x;y", "日本", "=1+1", "<b>", "50%", "Café", "\\n"]
HEADERS = {
    "id": ["id", "Company ID"],
    "name": ["name", "Organization Name", "COMPANY"],
    "description": ["description", "Business Description"],
    "country": ["country", "HQ Country"],
    "employees": ["employees", "# Employees"],
    "as_of": ["as_of", "Valuation Date"],
    "currency": ["currency", "Ccy"],
    "revenue": ["revenue", "Total Revenue (LTM)"],
    "ebitda": ["ebitda", "EBITDA"],
}


def generate_rows(rng):
    rows = []
    for index in range(rng.randint(1, 12)):
        row = {
            "description": f"Makes {rng.choice(SPECIAL_WORDS)}\nand {rng.choice(SPECIAL_WORDS)}",
            "country": rng.choice(["DE", "US", "NA", "JP"]),
            "employees": rng.randrange(50_000),
            "ebitda": float(rng.randint(-(10**7), 10**7)),
        }
        row = {name: value for name, value in row.items() if rng.random() < 0.8}
        # The first row disambiguates the date and number formats, as some row of a real table does.
        day = date(2020, 1, 13) + timedelta(rng.randrange(900) if index else 0)
        row |= {"id": rng.choice([f"{index:03}", f"{index}E5", "NA" + "N" * index]), "as_of": day}
        row |= {"name": f"{rng.choice(SPECIAL_WORDS)} {index}", "currency": "EUR"}
        rows.append(row | {"revenue": rng.randrange(10**6, 10**11) + 0.25})
    return rows


def format_cell(value, rng, group_separator, decimal_mark, date_format):
    if value is None:
        return rng.choice(["", " "])
    if isinstance(value, date):
        return value.strftime(date_format)
    if isinstance(value, str):
        return value
    digits = f"{abs(value):,}".translate({ord(","): group_separator, ord("."): decimal_mark})
    return digits if value >= 0 else rng.choice([f"-{digits}", f"({digits})"])


def build_grid(rng, header, rows):
    grid = rng.choice([[], [["Screen of 4 March"]], [["Companies"], [], ["Exported by", "Pat"], []]])
    grid = [*grid, header]
    for row in rows:
        grid += [row, *rng.choice([[], [], [[]], [[None] * len(row)]])]
    return grid + rng.choice([[], [[], ["Source: our own research"]]])


def write_csv(path, rng, header, rows):
    delimiter = "\t" if ".tsv" in path.name else rng.choice(",;|")
    separators = rng.choice([(",", "."), ("", "."), (".", ","), ("\u00a0", ",")])
    date_format = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%Y", "%B %d, %Y"])
    cells = [[format_cell(value, rng, *separators, date_format) for value in row] for row in rows]
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerows(build_grid(rng, header, cells))
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"]))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_workbook(path, rng, header, rows):
    with xlsxwriter.Workbook(
        path, {"default_date_format": "d/m/yy", "strings_to_formulas": False}
    ) as workbook:
        if rng.random() < 0.5:
            workbook.add_worksheet("Read me").write(0, 0, "Screen of 4 March")
        sheet, margin = workbook.add_worksheet("Data"), rng.randint(0, 2)
        for index, row in enumerate(build_grid(rng, header, rows), margin):
            sheet.write_row(index, margin, row)


def write_json(path, rng, header, rows):
    objects = [
        {
            key: value
            for key, value in zip(header, row, strict=True)
            if value is not None or rng.random() < 0.5
        }
        for row in rows
    ]
    options = {"default": str, "ensure_ascii": rng.random() < 0.5}
    lines = rng.choice(["\n", "\r\n", "\n\n"]).join(json.dumps(item, **options) for item in objects)
    path.write_bytes((json.dumps(objects, indent=1, **options) if path.suffix == ".json" else lines).encode())


def write_parquet(path, rng, header, rows):
    pl.DataFrame(rows, header, orient="row").write_parquet(path)


WRITERS = {
    **dict.fromkeys(["csv", "csv.gz", "tsv"], write_csv),
    **dict.fromkeys(["jsonl", "json"], write_json),
    "xlsx": write_workbook,
    "parquet": write_parquet,
}


@pytest.mark.parametrize("extension", WRITERS)
def test_table_round_trips_in_every_format_and_layout(parse_paths, tmp_path, extension):
    for seed in range(12):
        rng, path = Random(f"{extension}{seed}"), tmp_path / f"export{seed}.{extension}"
        rows, order = generate_rows(rng), rng.sample(list(HEADERS), len(HEADERS))
        header = [rng.choice(HEADERS[name]) for name in order]
        WRITERS[extension](path, rng, header, [[row.get(name) for name in order] for row in rows])
        assert parse_paths([path]).rows == [row | {"as_of": row["as_of"].isoformat()} for row in rows], path


@pytest.mark.parametrize("extension", WRITERS)
def test_corrupt_file_is_read_or_rejected_with_its_name(parse_paths, tmp_path, extension):
    rng, path, rejected_count = Random(extension), tmp_path / f"export.{extension}", 0
    WRITERS[extension](
        path, rng, list(HEADERS), [[row.get(name) for name in HEADERS] for row in generate_rows(rng)]
    )
    content = path.read_bytes()
    for _ in range(12):
        offset = rng.randrange(len(content))
        path.write_bytes(
            content[:offset] + rng.choice([b"", b'"' + content[offset:], b"\xff" + content[offset + 1 :]])
        )
        try:
            parse_paths([path])
        except InvalidInputError as error:
            assert path.name in error.message and error.remedy
            rejected_count += 1
    assert rejected_count


def test_title_units_unit_row_and_total_row_are_detected(parse_content):
    with_title = parse_content(
        "Peers (EUR in millions)\n\nName,Revenue,Employees\nA,12.5,40\nB,7,9\nTotal,19.5,49\n"
    )
    with_unit_row = parse_content(
        "Name,Revenue,Employees\n,€m,people\nA,12.5,40\nName,Revenue,Employees\nB,7,9\n"
    )
    assert with_title.rows == with_unit_row.rows
    assert (with_unit_row["revenue"], with_unit_row["currency"], with_unit_row["employees"]) == (
        [12.5e6, 7e6],
        ["EUR"] * 2,
        [40, 9],
    )
    assert "row 6 ('Total') and any below are totals" in with_title.report_text


def test_last_row_is_not_a_total_by_its_name_alone(parse_content):
    assert parse_content("id,name\n1,Acme\n2,Count\n")["name"] == ["Acme", "Count"]


def test_unusual_column_names_and_types_become_attributes(parse_content, parse_paths, tmp_path):
    assert list(parse_content("name,^a$,*\nA,1,2\n").rows[0]["attributes"].values()) == [1, 2]
    assert list(
        parse_content('{"name": "A", "^a$": 1, "*": 2}', name="a.jsonl").rows[0]["attributes"].values()
    ) == [
        1,
        2,
    ]
    pl.DataFrame({"name": ["A"], "logo": [b"\xff"], "age": [timedelta(1)]}).write_parquet(
        tmp_path / "a.parquet"
    )
    assert parse_paths([tmp_path / "a.parquet"]).rows[0]["attributes"] == {
        "logo": "ff",
        "age": "1 day, 0:00:00",
    }


def test_unnamed_column_is_kept_and_trailing_delimiters_are_ignored(parse_content):
    assert parse_content("name,city,\nA,Ulm,call back\nB,Linz,\n")["column_3"] == ["call back", None]
    assert parse_content("name,city\nA,Ulm,\nB,Linz,\n")["city"] == ["Ulm", "Linz"]


def test_separator_directive_and_formula_escapes_are_removed(parse_content):
    assert parse_content('sep=;\nid;name\n="007";\'=A\n').rows == [{"id": "007", "name": "=A"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name\nCafé\n".encode() + "Noël\n".encode("cp1252"), "not valid utf-8.*as 'CSV UTF-8'"),
        ("a.csv", 'name,city\nA,Ulm\n"B,Linz\nC,Bern\n', "row 3: a quotation mark is not closed"),
        ("a.csv", "name,city\nA,Ulm\nB, Inc.,Linz\n", "row 3: the row has 3 cells, and the header has 2"),
        ("a.csv", "name,city,zip\nA,Ulm,\nB, Inc.,Linz,\nC,,\n", "row 3: the row has 4 cells"),
        ("a.csv", "name,city\n", "a header and no rows"),
        ("a.csv", "\n,,\n", "is empty"),
        ("a.csv", "name" + ",x" * files.MAX_COLUMNS, "over 5,000 columns"),
        ("a.csv", "name\n" + "x" * (readers.MAX_CELL_LENGTH + 1), "row 2: a cell has over"),
        ("a.jsonl", '{"name": "A"}\n\n{"name": \n', "row 3: the text is not valid JSON"),
        ("a.json", '[{"name": "é"},\n{"name": "B"},\n{"name": }]', "row 3: the text is not valid JSON"),
        ("a.jsonl", '{"name": "A", "x": 1e999}', "row 1: the text is not valid JSON"),
        *(
            ("a.jsonl", '{"x": ' + "[" * depth + "]" * depth + "}", "nested over 254")
            for depth in (254, 200_000)
        ),
        ("a.jsonl", '{"name": "A"}\n7\n', "row 2: the value is not a non-empty JSON object"),
        ("a.xlsx", "name\nA\n", "can't be read"),
        ("a.pdf", "name\nA\n", "not in a supported format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_unreadable_file_is_rejected_with_the_cause(parse_content, name, content, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_content(content, name=name)


def test_decompression_bomb_is_rejected(parse_content, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNCHECKED_SIZE", 1000)
    with pytest.raises(InvalidInputError, match="decompresses to over 200 times"):
        parse_content(gzip.compress(b"name\n" + (b"x" * 999 + b"\n") * 3000), name="a.csv.gz")


def test_deeply_nested_json_cell_stays_text(parse_content):
    cell = "[" * 300 + "]" * 300
    assert parse_content(f"name,data\nA,{cell}\n")["data"] == [cell]


def test_attribute_json_matches_the_text_in_existing_stores(parse_content, parse_paths, tmp_path):
    record = '{"name": "A", "o": {"z": 1e16, "é": "1e16", "a": [1e-7, 100000000000000000000]}}'
    companies = parse_content(record, name="a.jsonl").parsed.companies
    assert companies["attributes"][0] == '{"o":{"a":[1e-7,1e+20],"z":1e+16,"é":"1e16"}}'

    struct = {"age": timedelta(1), "seen": datetime(2020, 1, 1, tzinfo=UTC)}
    pl.DataFrame({"name": ["A"], "o": [struct]}).write_parquet(tmp_path / "a.parquet")
    companies = parse_paths([tmp_path / "a.parquet"]).parsed.companies
    assert companies["attributes"][0] == '{"o":{"age":"1 day, 0:00:00","seen":"2020-01-01T00:00:00+00:00"}}'
