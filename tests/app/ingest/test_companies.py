import tomllib
from pathlib import Path
from random import Random

import pytest

from peerscope_model.errors import InvalidInputError

# Fictional companies in the layouts of screeners, data vendors and CRMs.
EXPORTS_DIRECTORY = Path(__file__).parent / "exports"
EXPECTED_BY_EXPORT = tomllib.loads((EXPORTS_DIRECTORY / "expected.toml").read_text(encoding="utf-8"))


def build_csv(header, row, row_count=60, **row_overrides):
    """Repeat the template `row`. The keyword `row_N` replaces the template in row number N."""
    return "\n".join(
        [header, *(row_overrides.get(f"row_{n + 2}", row).format(n=n) for n in range(row_count))]
    )


def test_report_lists_the_mapping_of_each_column(parse_content):
    report_text = parse_content("Company,Valuation (€m),P/E,Tags\nA,5,12.5x,x\n").report_text
    assert [" ".join(line.split()) for line in report_text.splitlines()] == [
        "export.csv: 1 companies",
        "Company -> name",
        "Valuation (€m) -> equity_value (in millions; EUR; basis round)",
        "P/E -> attribute (p_e, number)",
        "Tags -> keywords",
    ]


def test_only_a_name_is_required_and_empty_is_not_zero(parse_content):
    assert parse_content("name\nAcme\n").rows == [{"id": "acme", "name": "Acme"}]
    assert parse_content("name,ebitda\nA,\nB,0\nC,n/a\nD,(45)\n")["ebitda"] == [None, 0, None, -45]
    assert parse_content("Name,Revenue,Net Income\nA,$1.2B,(45)\n")["net_income"] == [-45]


def test_out_of_range_values_are_reported_and_preserved_as_attributes(parse_content):
    result = parse_content(
        "name,founded_year,employees,country,as_of,revenue\nA,1000,2147483647,ANT,2011-02-30,-5\n"
    )
    originals = {"founded_year": "1000", "employees": "2147483647", "country": "ANT", "as_of": "2011-02-30"}
    attributes = {f"{name}_as_given": cell for name, cell in (originals | {"revenue": "-5"}).items()}
    assert result.rows == [{"id": "a", "name": "A", "attributes": attributes}]
    assert all(f"(row 2 '{cell}')" in result.report_text for cell in originals.values())


def test_error_names_file_row_column_and_remedy(parse_content):
    with pytest.raises(
        InvalidInputError, match=r"export\.csv, row 4, column 'revenue': 'lots' is not a number"
    ) as error:
        parse_content("name,revenue\n\nA,5\nB,lots\n")
    assert "--map 'revenue=attribute'" in error.value.remedy


def test_invalid_cell_fails_a_native_table_but_not_a_vendor_export(parse_content):
    with pytest.raises(InvalidInputError, match="row 9"):
        parse_content(build_csv("name,revenue", "C{n},5e6", row_9="X,lots"))
    result = parse_content(build_csv("Company,revenue", "C{n},5e6", row_9="X,lots", row_20=",7e6"))
    assert (len(result.rows), result["revenue_as_given"][7]) == (59, "lots")
    assert "left out 1 row with no name: 20" in result.report_text


def test_extra_columns_of_a_native_table_are_not_model_inputs(parse_content):
    row = parse_content(
        "name,description,keywords,equity_value,tagline,tags,market_cap\nA,Pumps,a,5e6,Hi,b,9e9\n"
    ).rows[0]
    assert (row["description"], row["keywords"], row["equity_value"]) == ("Pumps", ["a"], 5e6)
    assert row["attributes"] == {"tagline": "Hi", "tags": "b", "market_cap": 9e9}


@pytest.mark.parametrize(
    ("text", "message", "option", "column", "value"),
    [
        ("Name,As of\nA,01/02/2024\n", "the day or the month", "dates=dmy", "as_of", "2024-02-01"),
        ("Name;Revenue (€m)\nA;1.234\n", "decimals or for thousands", "decimal=comma", "revenue", 1234e6),
        ("Name,Revenue\nA,¥5bn\n", "may be JPY or CNY", "currency=CNY", "currency", "CNY"),
        ("name,currency,revenue\nA,GBp,5e6\n", "a hundredth", "revenue=revenue:GBP", "currency", "GBP"),
        ("Name,Sales,Sales\nA,5e6,6e6\n", "could each be revenue", "Sales (2)=revenue", "revenue", 6e6),
        ("Who,Sales\nA,5e6\n", "no column holds the name", "Who=name", "name", "A"),
        ("id,name\n1,A\n1,B\n", "'1' is also in row 2", "id=attribute", "id", "a"),
    ],
)
def test_ambiguous_input_is_rejected_unless_an_option_resolves_it(
    parse_content, text, message, option, column, value
):
    with pytest.raises(InvalidInputError, match=message):
        parse_content(text)
    assert parse_content(text, option)[column][0] == value


def test_small_amounts_without_a_scale_are_demoted_to_attributes(parse_content):
    text = build_csv("Company,Sales,Assets,Profit,Funding", "C{n},4100.5,52000,-12,90000000")
    result = parse_content(text)
    assert [result[name][0] for name in ("revenue", "total_assets", "net_income")] == [None] * 3
    assert (result["sales"][0], result["funding_total"][0]) == (4100.5, 9e7)
    assert "--map scale=millions" in result.report_text
    assert parse_content(text, "scale=millions", "Funding=funding_total:units").rows[0].items() >= {
        ("revenue", 4100.5e6),
        ("net_income", -12e6),
        ("funding_total", 9e7),
    }
    assert parse_content(text, "scale=units")["revenue"][0] == 4100.5
    assert parse_content(build_csv("Company,Revenue,Staff", "C{n},60000,90000"))["revenue"][0] is None
    assert parse_content(build_csv("name,revenue", "C{n},4100"))["revenue"][0] == 4100


@pytest.mark.parametrize(
    ("header", "cell", "growth"),
    [
        ("revenue_growth", "12", 12),
        ("Revenue growth", "0.12", 0.12),
        ("Revenue growth", "12%", 0.12),
        ("Revenue growth", "12", None),
        ("Revenue growth %", "12", 0.12),
        ("Revenue growth %", "0.12", 0.12),
        ("Revenue growth %", "0.8", None),
    ],
)
def test_growth_is_converted_to_a_fraction_or_reported_as_ambiguous(parse_content, header, cell, growth):
    result = parse_content(f"name,{header}\nA,{cell}\n")
    assert (result["revenue_growth"], "percent or fraction?" in result.report_text) == (
        [growth],
        growth is None,
    )


def test_amounts_of_a_row_are_converted_to_one_currency(parse_content):
    row = parse_content(
        "Name,Currency,Financial Currency,Market Cap,Revenue,As of\nA,USD,EUR,9e9,1e9,2021\n"
    ).rows[0]
    assert (row["currency"], row["equity_value"], row["revenue"]) == ("USD", 9e9, pytest.approx(1.1326e9))
    assert parse_content("Name,Currency,Revenue\nA,CAD,$5M\nB,,$5M\nC,,£5M\n")["currency"] == [
        "CAD",
        "USD",
        "GBP",
    ]


def test_columns_that_differ_only_in_a_symbol_do_not_conflict(parse_content):
    row = parse_content("Name,Revenue ($),Revenue (€),Investors,# Investors\nA,5e6,4e6,Alder,1\n").rows[0]
    assert (row["revenue"], row["currency"], row["attributes"]["number_investors"]) == (5e6, "USD", 1)


def test_mapping_overrides_column_names(parse_content):
    text = "Name,Sales,Size,Batch,Secret\nA,5e6,7,W21,x\n"
    result = parse_content(
        text, "size=revenue:EUR millions", "Batch=collections", "Secret=ignore", "as_of=2020-05"
    )
    assert result.rows[0].items() >= {("revenue", 7e6), ("currency", "EUR"), ("as_of", "2020-05")}
    assert result.rows[0]["attributes"] == {"sales": 5e6, "batch": ["W21"]}
    assert result.list_links("affiliations", "party", "kind") == [("W21", "collection")]
    for option, message in [
        ("Sise=revenue", "not a column"),
        ("Size=bulk", "not a target field"),
        ("Size", "not a mapping"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            parse_content(text, option)


def test_list_cells_become_links(parse_content):
    result = parse_content(
        "Name,Website,Investors,Key people,Competitors\n"
        'A,a.example,"Alder, Undisclosed Investors",Ada Byron (CTO),"B Inc., Outsider"\n'
        "B,b.example,ALDER,Kim Ode and Jon Meier,a.example\n"
    )
    assert result.list_links("relations", "source", "target") == [
        ("a-example", "b-example"),
        ("b-example", "a-example"),
    ]
    assert result.list_links("affiliations", "party", "kind", "role") == [
        *[("ALDER", "investor", None)] * 2,
        ("Ada Byron", "person", "CTO"),
        ("Jon Meier", "person", None),
        ("Kim Ode", "person", None),
        ("Outsider", "competitor", None),
    ]


def test_industry_of_a_shifted_row_is_excluded(parse_content):
    result = parse_content(
        build_csv("Company,City,Industry,Investors", "C{n},Ulm,Fintech,Alder", row_5="X,Fintech,Birch,")
    )
    assert (result["industry"][3], "shifted by one column (row 5 'Birch')" in result.report_text) == (
        None,
        True,
    )


def test_repeated_rows_are_deduplicated_and_a_conflicting_vendor_id_is_replaced(parse_content):
    assert (
        parse_content("id,name\n1,A\n1,A\n")["id"] == parse_content("Ticker,Name\n1,A\n1,A\n")["id"] == ["1"]
    )
    ids = parse_content(build_csv("Permalink,Name", "p{n},C{n}", 100, row_3="p0,Other"))["id"]
    assert ids[:3] == ["c0", "other", "p2"]


@pytest.mark.parametrize("seed", range(5))
def test_generated_ids_are_independent_of_row_order_and_attributes(parse_content, seed):
    rng = Random(seed)
    choices = (
        ["Bolt", "bolt", "Acme", "株式会社", "?"],
        ["", "US", "EE"],
        ["", "bolt.example"],
        ["Pumps", "Taxis"],
    )
    rows = sorted({",".join(map(rng.choice, choices)) for _ in range(30)})

    def generate_ids():
        rng.shuffle(rows)
        lines = (f"{rank},{row},{rng.random()}" for rank, row in enumerate(rows))
        return dict(
            zip(
                rows,
                parse_content("Rank,Name,Country,Website,About,Price\n" + "\n".join(lines))["id"],
                strict=True,
            )
        )

    assert (first_ids := generate_ids()) == generate_ids()
    assert len(set(first_ids.values())) == len(rows)


def test_generated_ids_match_those_in_existing_stores(parse_content):
    result = parse_content("name,country,revenue\nA,US,1e16\nA,US,5e6\nB,US,\nB,DE,\n")
    assert result["id"] == ["a-us-c3d0840c", "a-us-f08c736c", "b-us", "b-de"]


def test_every_export_has_expected_values():
    assert {path.stem for path in EXPORTS_DIRECTORY.glob("*.csv")} == set(EXPECTED_BY_EXPORT)


@pytest.mark.parametrize("name", EXPECTED_BY_EXPORT)
def test_vendor_export_is_parsed_without_options(parse_paths, name):
    result, expected = parse_paths([EXPORTS_DIRECTORY / f"{name}.csv"]), dict(EXPECTED_BY_EXPORT[name])
    assert expected.pop("report_text", "") in result.report_text
    if "parties" in expected:
        assert sorted(set(result.parsed.affiliations["party"])) == expected.pop("parties")
    actual = {column: ["" if value is None else value for value in result[column]] for column in expected}
    assert actual == expected
