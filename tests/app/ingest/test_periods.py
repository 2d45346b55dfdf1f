from random import Random

import pytest

from peerscope_model.errors import InvalidInputError


@pytest.mark.parametrize("key", ["Company ID,Company", "Ticker,Company", "Ticker,Sector", "Company,Country"])
@pytest.mark.parametrize(
    ("header", "template"),
    [("Fiscal Year", "FY{}"), ("Year", "{}"), ("Period End", "12/31/{}"), ("Date", "{}-12-31")],
)
def test_row_per_period_gives_the_latest_row_and_a_history(parse_content, key, header, template):
    rows = [
        f"{name},US,{template.format(year)},{year - 2020 + offset}"
        for name, offset in (("ALD", 0), ("BIR", 10))
        for year in (2022, 2023, 2024)
    ]
    Random(key + header).shuffle(rows)
    result = parse_content("\n".join([f"{key},{header},Sales ($M)", *rows]))
    assert sorted(result["revenue"]) == [4e6, 14e6]
    assert {period[:4] for period in result["financials_as_of"]} == {"2024"}
    assert result.parsed.history["revenue"].to_list() == [2e6, 3e6, 12e6, 13e6]
    assert set(result.parsed.history["id"]) == set(result["id"])


@pytest.mark.parametrize(
    "content",
    [
        "Company,Fiscal Year,Sales\nAlder,FY23,9e7\nAlder Inc.,FY24,1e8\n",
        "Company,Fiscal Year,Sales\nAlder,2022/23,9e7\nAlder,2023/24,1e8\n",
        "Company,Fiscal Year,Sales\nAlder,2023A,9e7\nAlder,2024A,1e8\nAlder,2025E,2e8\n",
        "ID,Company,Fiscal Year,Sales\n1,Alder,2023,9e7\n2,Alder,2024,1e8\n",
        "Company,Website,Year,Sales\nAlder,,2023,9e7\nAlder,alder.example,2024,1e8\n",
        "id,name,year,revenue\n1,Alder,2023,9e7\n1,Alder,2024,1e8\n",
        "Company,Sales FY2022/23,Sales FY2023/24\nAlder,9e7,1e8\n",
    ],
)
def test_latest_reported_year_is_selected(parse_content, content):
    result = parse_content(content)
    assert (result["revenue"], result["financials_as_of"]) == ([1e8], ["2024"])
    assert "export.csv: 1 companies" in result.report_text


def test_row_per_funding_round_gives_the_latest_value_and_every_investor(parse_content):
    result = parse_content(
        "Company,Round Date,Post-money ($M),Investors\nAlder,2023-05-02,90,Tern\nAlder,2021-01-15,20,Vetch\n"
    )
    assert (result["equity_value"], result["as_of"]) == ([9e7], ["2023-05-02"])
    assert result.list_links("history", "as_of", "equity_value", "value_basis") == [
        ("2021-01-15", 2e7, "round")
    ]
    assert result.list_links("affiliations", "company", "party") == [("alder", "Tern"), ("alder", "Vetch")]


def test_annual_row_is_preferred_to_later_quarters(parse_content):
    result = parse_content(
        "Ticker,Name,Period,Period End,Sales ($M)\n"
        "A,Alder,Q4,2024-12-31,30\nA,Alder,FY,2024-12-31,100\nA,Alder,Q1,2025-03-31,28\n"
    )
    assert (result["id"], result["revenue"], result["financials_as_of"]) == (["A"], [1e8], ["2024-12-31"])


def test_namesakes_and_conflicting_periods_are_not_merged(parse_content):
    others = "".join(f"Company {index},Retail,2020,5\n" for index in range(20))
    content = (
        f"Company,Industry,Valuation Date,Valuation ($B)\n{others}Bolt,Taxis,2021,8\nBolt,Payments,2022,11\n"
    )
    assert parse_content(content)["name"].count("Bolt") == 2
    with pytest.raises(InvalidInputError, match="also in row 2"):
        parse_content("id,name,financials_as_of,revenue\n1,A,2024,5e6\n1,A,2024,6e6\n")


@pytest.mark.parametrize(
    ("header", "partial", "annual"),
    [
        ("Period", "Q3", "FY"),
        ("Fiscal Period", "Q2 2025", "FY2024"),
        ("Reporting Period", "H1 2025", "LTM Q2 2025"),
        ("Period Type", "Quarterly", "Annual"),
        ("Period", "9M", "12M"),
        ("Form", "10-Q", "10-K"),
        ("Months", "15", "12"),
        ("Period Length (Months)", "6", "12"),
        ("Weeks", "13", "53"),
        ("Period Start", "2024-10-01", "2024-01-01"),
    ],
)
def test_flows_of_a_partial_period_are_excluded(parse_content, header, partial, annual):
    result = parse_content(
        f"Company,Period End,{header},Sales ($M),EBITDA (LTM $M),Debt ($M)\n"
        f"A,2024-12-31,{partial},30,9,7\nB,2024-12-31,{annual},100,20,8\n"
    )
    assert (result["revenue"], result["ebitda"], result["debt"]) == ([None, 1e8], [9e6, 2e7], [7e6, 8e6])
    assert result["revenue_as_given"] == ["30", None]
    assert "other than twelve months" in result.report_text


def test_title_of_a_quarter_excludes_the_flows(parse_content):
    content = "Three months ended 30 June 2025\n\nCompany,Sales ($M),Cash ($M)\nA,30,7\n"
    assert (parse_content(content)["revenue"], parse_content(content)["cash"]) == ([None], [7e6])


@pytest.mark.parametrize("period", ["MRQ", "Quarterly", "Q2 2025", "2Q25", "H1", "Last Quarter", "Interim"])
@pytest.mark.parametrize("template", ["{} ({})", "{} {}", "{1} {0}"])
def test_short_period_in_a_header_excludes_flows_but_not_balances(parse_content, period, template):
    result = parse_content(
        f"Name,{template.format('Revenue', period)},{template.format('Debt', period)}\nA,3e7,7e6\n"
    )
    assert (result["revenue"], result["debt"]) == ([None], [7e6])


def test_each_row_takes_its_figures_from_one_year(parse_content):
    result = parse_content(
        "Name,Sales FY23 (€m),Sales FY24 (€m),EBITDA FY23 (€m),EBITDA FY24 (€m),Debt FY24 (€m)\n"
        "A,90,100,9,10,5\nB,40,50,4,n/a,6\nC,20,,,,\nD,,,,,1\n"
    )
    assert result["financials_as_of"] == ["2024", "2023", "2023", None]
    assert (result["revenue"], result["ebitda"]) == ([1e8, 4e7, 2e7, None], [1e7, 4e6, None, None])
    assert (result["debt"], result["sales_fy24_m"]) == ([5e6, 6e6, None, 1e6], [100, 50, None, None])


def test_flows_of_different_years_are_never_combined(parse_content):
    result = parse_content("Name,Revenue 2024,EBITDA 2021\nA,9e7,8e6\n")
    assert (result["revenue"], result["ebitda"], result["ebitda_2021"]) == ([9e7], [None], [8e6])


@pytest.mark.parametrize(
    ("headers", "cell", "expected"),
    [
        ("Latest Round Date,Valuation", "18 Mar 2024", "2024-03-18"),
        ("last_funding_at,post_money_valuation", "2024-03-18", "2024-03-18"),
        ("Last Financing Date,Last Known Valuation", "03/04/2024", "2024"),
        ("Acquisition Date,Purchase Price", "2024-03-18", "2024-03-18"),
        ("Date,Market Cap", "2024-03-18", "2024-03-18"),
        ("Last Funding Date,Market Cap", "2024-03-18", None),
        ("First Funding Date,Valuation", "2024-03-18", None),
        ("Last Round,Valuation", "Series B", None),
    ],
)
def test_date_of_the_event_that_set_the_value_is_as_of(parse_content, headers, cell, expected):
    assert parse_content(f"Company,{headers}\nA,{cell},9e8\n")["as_of"] == [expected]
