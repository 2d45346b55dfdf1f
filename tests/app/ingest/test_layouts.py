"""Headers of two rows, trailers, wrapped JSON, encodings and the number formats of workbooks."""

import gzip
import io
import json
import zipfile

import pytest
import xlsxwriter

from peerscope_model.errors import InvalidInputError

RECORDS = [
    {"symbol": "A", "name": "Alder", "country": "DE"},
    {"symbol": "B", "name": "Birch", "country": "FR"},
]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (",Market,Net,EV /\nCompany,Cap ($M),Debt ($M),Revenue", {"equity_value": 9e8}),
        ("Company,Market,Total,Gross\n,Cap ($M),Debt ($M),Margin", {"equity_value": 9e8, "debt": 8e7}),
        (",,EV /,\nCompany,Market Cap ($M),Revenue,EBITDA", {"equity_value": 9e8}),
        (",Size,Trading multiples,\nCompany,Market Cap ($M),Sales,EBITDA", {"equity_value": 9e8}),
        (",,Enterprise Value,\nCompany,Market Cap ($M),Sales,EBITDA", {"equity_value": 9e8}),
        ("Company,Revenue ($M),,\n,2024,2023,2022", {"revenue": 9e8}),
        (",2024,,2023\nCompany,Sales ($M),EBITDA ($M),Sales ($M)", {"revenue": 9e8, "ebitda": 8e7}),
        (",Quarterly,,Balance sheet\nCompany,Sales ($M),EBITDA ($M),Cash ($M)", {"cash": 7e6}),
        (",Financials ($M),,\nCompany,Sales,EBITDA,Cash", {"revenue": 9e8, "ebitda": 8e7, "cash": 7e6}),
        (",Financials ($M),,Operating\nCompany,Sales,EBITDA,Income ($M)", {"revenue": 9e8, "ebitda": 8e7}),
    ],
)
def test_upper_header_row_qualifies_the_columns_below_it(parse_content, header, expected):
    result = parse_content(f"{header}\nAlder,900,80,7\nBirch,800,70,6\n")
    assert result["name"] == ["Alder", "Birch"]
    assert {name: value for name, value in result.rows[0].items() if isinstance(value, float)} == expected


@pytest.mark.parametrize(
    "trailer",
    [
        "File Creation Time: 0105202709:30,,",
        "Last updated 5 Jan 2027",
        "Total records: 2,,",
        "Rows,2,",
        "END OF FILE",
        "Page 1 of 1,,",
        "2027-01-05 09:30:00,,",
        "Prices are delayed,,",
    ],
)
def test_trailer_is_not_a_company(parse_content, trailer):
    result = parse_content(f"Symbol,Name,Sector,Price\nA,Alder,Energy,5\nB,Birch,Energy,6\n{trailer}\n")
    assert result["id"] == ["A", "B"]
    assert "totals or notes" in result.report_text


@pytest.mark.parametrize("name", ["Studio 54", "Re: Build", "Page One", "Generated Media"])
def test_last_row_with_only_a_name_is_a_company(parse_content, name):
    assert parse_content(f"Name,Sector,Price\nAlder,Energy,5\n{name},,\n")["name"] == ["Alder", name]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"count": 2, "results": RECORDS},
        {"name": "My screen", "items": RECORDS},
        {"errors": [{"code": 1}], "response": {"page": {"hits": RECORDS}}},
        {"fields": list(RECORDS[0]), "data": [list(record.values()) for record in RECORDS]},
        {"0": RECORDS[0], "1": RECORDS[1]},
        {"A": {"name": "Alder", "country": "DE"}, "B": {"name": "Birch", "country": "FR"}},
        {key: {"0": RECORDS[0][key], "1": RECORDS[1][key]} for key in RECORDS[0]},
    ],
)
def test_records_are_found_in_a_json_document(parse_content, document, indent):
    result = parse_content(json.dumps(document, indent=indent), name="a.json")
    assert (result["id"], result["name"], result["country"]) == (["A", "B"], ["Alder", "Birch"], ["DE", "FR"])


def test_json_object_of_one_company_is_not_unwrapped(parse_content):
    document = {
        "name": "Alder",
        "founders": [{"name": "Ada Byron", "country": "GB"}],
        "offices": [{"city": "Ulm"}],
    }
    assert parse_content(json.dumps(document, indent=1), name="a.json")["name"] == ["Alder"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Søren’s Café £"),
        ("utf-16", "Zakłady Łódź"),
        ("utf-16-be", "Café Noël"),
        ("cp932", "株式会社みどり食品工業"),
        ("cp1251", "Северная торговая компания"),
    ],
)
def test_text_encoding_is_detected_and_reported(parse_content, encoding, name):
    content = (
        "name,city\n" + "".join(f"Company {index},Ulm\n" for index in range(15_000)) + f"{name},Ulm\n"
    ).encode(encoding)
    result = parse_content(gzip.compress(content), name="a.csv.gz")
    assert result["name"][-1] == name
    assert "a.csv.gz: read as" in result.report_text


@pytest.mark.parametrize("header", ["Ticker", "Domain"])
def test_identifier_is_the_name_if_no_column_holds_one(parse_content, header):
    result = parse_content(f"{header},Sector\nab.example,Energy\n")
    assert result["name"] == ["ab.example"]
    assert f"so '{header}' is the name" in result.report_text


@pytest.fixture
def parse_sheet(tmp_path, parse_paths):
    """Return a function that parses a sheet with one column of (value, number format) cells."""

    def parse_sheet(header, cells, edit_sheet=None):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, ["Name", header])
            for row, (value, format_code) in enumerate(cells, 1):
                sheet.write(row, 0, f"Company {row}")
                cell_format = workbook.add_format({"num_format": format_code})
                if row % 2:
                    sheet.write(row, 1, value, cell_format)
                else:
                    sheet.write_formula(row, 1, "=1<2", cell_format, value)
            if edit_sheet:
                edit_sheet(sheet)
        return parse_paths([tmp_path / "a.xlsx"])

    return parse_sheet


def test_number_formats_give_currency_and_scale(parse_sheet):
    formats = {
        '#,##0.00 "€";[Red]-#,##0.00 "€"': ("EUR", 5e6),
        "[$CHF-807] #,##0": ("CHF", 5e6),
        "[$$-C09]#,##0": ("AUD", 5e6),
        "[$¥-411]#,##0": ("JPY", 5e6),
        '_-£* #,##0_-;-£* #,##0_-;_-£* "-"_-;_-@_-': ("GBP", 5e6),
        '$#,##0.0,,"m"': ("USD", 5e6),
        '€0"k"': ("EUR", 5e9),
        "#,##0": ("EUR", 5e6),
    }
    result = parse_sheet("Sales", [(5e6, format_code) for format_code in formats])
    assert list(zip(result["currency"], result["revenue"], strict=True)) == list(formats.values())
    assert parse_sheet("Sales", [(5e6, "£0")] * 2)["currency"] == ["GBP"] * 2
    assert parse_sheet("Sales (EUR)", [(5e6, "$0")])["currency"] == ["EUR"]


def test_number_formats_give_percentages_multiples_and_leading_zeros(parse_sheet):
    assert parse_sheet("Sales growth %", [(3.5, "0%"), (0.07, "0.0%")])["revenue_growth"] == [3.5, 0.07]
    assert parse_sheet("Sales ($M)", [(2.9, '0.0"x"'), (1.5, "0.0\\x")])["revenue"] == [None, None]
    assert parse_sheet("Stock code", [(5, "00000")])["id"] == ["00005"]
    assert parse_sheet("As of", [(45000, "[$-409]d-mmm-yy")])["as_of"] == ["2023-03-15"]


@pytest.mark.parametrize("error_value", ["#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_error_value_of_a_newer_spreadsheet_is_unknown(parse_sheet, parse_content, tmp_path, error_value):
    parse_sheet("Sales", [(5e6, "0"), ("#REF!", "0")])
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as source,
        zipfile.ZipFile(content := io.BytesIO(), "w") as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"#REF!", error_value.encode()))
    assert parse_content(content.getvalue(), name="b.xlsx")["revenue"] == [5e6, None]


@pytest.mark.parametrize("address", ["XFD2", "ZZ1048576"])
def test_stray_cell_is_rejected_with_its_address(parse_sheet, address):
    with pytest.raises(InvalidInputError, match=address):
        parse_sheet("Sales", [(5e6, "0")], lambda sheet: sheet.write(address, "x"))
