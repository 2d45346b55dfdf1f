"""Currencies, scales and mappings that only the other columns of a table confirm or refute."""

import polars as pl
import pytest

from peerscope.ingest import read_paths
from peerscope_model.errors import InvalidInputError


@pytest.mark.parametrize(
    ("content", "currency", "revenue"),
    [
        ("Name,Sales (Lakhs)\nA,50\n", "INR", 5e6),
        ("Name,Sales\nA,12 Cr\n", "INR", 12e7),
        ('Name,Sales\nA,"1,25,00,000"\n', "INR", 125e5),
        ("Figures in crores\n\nName,Sales\nA,12\n", "INR", 12e7),
        ("Name,Country,Sales (crore)\nA,Bangladesh,12\n", "BDT", 12e7),
        ("Name,Sales (USD Cr)\nA,12\n", "USD", 12e7),
        ("会社名,売上高（億）\nA,12\n", "JPY", 12e8),
        ("公司名称,营业收入\nA,1.5亿\n", "CNY", 15e7),
        ('会社名,売上高\nA,"1兆2,300億円"\n', "JPY", 1.23e12),
    ],
)
def test_regional_scale_implies_its_currency(parse_content, content, currency, revenue):
    result = parse_content(content)
    assert (result["currency"], result["revenue"]) == ([currency], [revenue])


def test_triangle_is_a_minus_sign_except_as_a_trend_arrow(parse_content):
    assert parse_content('会社名,純利益（千円）\nA,▲ 7\nB,"△1,200"\nC,－\n')["net_income"] == [
        -7e3,
        -1.2e6,
        None,
    ]
    assert parse_content("Name,Sales growth\nA,▲ 5%\nB,▼ 2%\n")["revenue_growth"] == [0.05, -0.02]


@pytest.mark.parametrize(
    "rows",
    [
        "A,NASDAQ,9e9,EUR,3e9",
        "A ADR,,9e9,EUR,3e9",
        "A,,9e9,EUR,3e9\nB,,9e9,USD,3e9",
        "A,LSE,9e9,EUR,3e9\nB,LSE,9e9,GBP,3e9",
    ],
)
def test_market_cap_does_not_take_a_doubtful_reporting_currency(parse_content, rows):
    content = f"Name,Exchange,Market Cap,Reporting Currency,Revenue\n{rows}\n"
    with pytest.raises(InvalidInputError, match="'Market Cap' has no stated currency"):
        parse_content(content)
    assert parse_content(content, "Market Cap=market_value:USD")["currency"][0] == "USD"
    assert parse_content(content, "Reporting Currency=currency")["currency"][0] == "EUR"


def test_market_cap_of_a_domestic_listing_takes_the_reporting_currency(parse_content):
    assert parse_content("Name,Exchange,Market Cap,Reporting Currency\nA,XETRA,9e9,EUR\n")["currency"] == [
        "EUR"
    ]


@pytest.mark.parametrize(
    ("code", "share_count", "market_cap", "currency"),
    [("GBp", "2e8", "5e8", "GBP"), ("GBX", "2e8", "5e10", "GBP"), ("ZAc", "200", "5e8", "ZAR")],
)
def test_price_times_shares_gives_the_unit_of_a_market_cap(
    parse_content, code, share_count, market_cap, currency
):
    result = parse_content(
        f"Name,Currency,Last Price,Shares in Issue,Market Cap\nA,{code},250,{share_count},{market_cap}\n"
        f"B,{code},,,{market_cap}\nC,EUR,3,1e8,3e8\n"
    )
    assert (result["currency"], result["equity_value"]) == ([currency, currency, "EUR"], [5e8, 5e8, 3e8])


@pytest.mark.parametrize("option", ["Market Cap=market_value:GBP", "currency=GBP"])
def test_remedy_for_pence_changes_only_their_rows(parse_content, option):
    content = "Name,Currency,Market Cap\nA,GBp,5e8\nB,EUR,3e8\n"
    assert parse_content(content)["equity_value"] == [None, 3e8]
    assert "--map 'Market Cap=market_value:GBP'" in parse_content(content).report_text
    result = parse_content(content, option)
    assert (result["currency"], result["equity_value"]) == (["GBP", "EUR"], [5e8, 3e8])


def test_mapping_that_contradicts_a_currency_column_is_reported(parse_content):
    result = parse_content("Name,Currency,Sales\nA,EUR,5e8\n", "Sales=revenue:GBP")
    assert "in rows of EUR are read, as mapped, as GBP" in result.parsed.report.warnings[0]


def test_share_price_in_pence_is_converted(write_file, parse_paths):
    path = write_file("history.csv", "id,as_of,currency,share_price\nA,2024,GBp,250\n")
    assert parse_paths([path], known_ids={"A"}).list_links("history", "currency", "share_price") == [
        ("GBP", 2.5)
    ]


def test_imported_or_stored_rates_convert_a_currency_that_the_ecb_lacks(write_file, parse_paths):
    path = write_file("a.csv", "Name,Market Cap (USD),Sales (TWD),As of\nA,9e9,6.4e10,2025-06-30\n")
    assert "no exchange rate from TWD to USD" in parse_paths([path]).report_text
    result = parse_paths([path, write_file("exchange_rates.csv", "date,TWD per USD\n2025-06-27,32\n")])
    assert result["revenue"] == [pytest.approx(2e9)]
    assert read_paths([path], stored_rates=result.parsed.exchange_rates).companies.equals(
        result.parsed.companies
    )


def test_companies_without_a_rate_are_named(write_file):
    path = write_file("a.csv", "name,currency,revenue\nA,VND,9e12\nB,CLP,\nC,AED,5e6\n")
    [warning] = read_paths([path]).report.warnings
    assert "covers VND, so" in warning and "'A' (VND)" in warning and "exchange_rates.csv" in warning
    rates = pl.DataFrame({"currency": ["VND"], "base": "USD", "date": "2025", "rate": 26e3})
    assert read_paths([path], stored_rates=rates).report.warnings == []


@pytest.mark.parametrize(
    ("header", "cells", "is_revenue"),
    [
        ("Turnover", ("2.01e6", "4.48e6", "8.1e5"), False),
        ("Umsatz (Tsd.)", ("2010", "4480", "810"), False),
        ("Turnover", ("7e8", "9e7", "2.5e8"), True),
    ],
)
def test_turnover_near_volume_times_price_is_not_revenue(parse_content, header, cells, is_revenue):
    rows = map(",".join, zip(("A,20,1e5", "B,1.5,3e6", "C,8,1e5"), cells, strict=True))
    result = parse_content("\n".join([f"Name,Last,Volume,{header}", *rows]))
    assert all(result["revenue"]) == any(result["revenue"]) == is_revenue


@pytest.mark.parametrize(
    "content",
    [
        "Company,Market Cap,Revenue\nA,1240,520\n",
        "Company,Market Cap\nA,91000\nB,240000\n",
        "Company,Staff,Market Cap,Revenue\nA,9000,3e6,2e6\nB,8000,5e6,1.5e6\nC,7000,2e6,3e6\n",
        "name,employees,equity_value,revenue\nA,900,300,200\nB,800,500,150\nC,700,200,300\n",
    ],
)
def test_small_table_without_a_scale_is_kept_out_of_the_models(parse_content, content):
    result = parse_content(content)
    assert not any(result["equity_value"] + result["revenue"])
    assert "--map scale=millions" in result.report_text


def test_multiples_under_the_names_of_flows_are_demoted(parse_content):
    result = parse_content(
        "USD in millions\n\nName,EV,Revenue,EBITDA\nA,150,2.9,11\nB,44,2.2,9\nC,90,1.8,7\n"
    )
    assert (result["revenue"], result["ebitda"]) == ([None] * 3, [None] * 3)
    assert result["enterprise_value"][0] == 15e7
    assert "ebitda would exceed revenue" in result.report_text


def test_market_cap_that_contradicts_its_row_is_reported(parse_content):
    result = parse_content(
        "Name,Price,Shares,Market Cap,Sales\n"
        "A,5,2e8,1e9,4e8\nB,5,2e8,1e12,4e8\nC,5,2e8,1e9,9e11\nD,5,2e8,1e9,4e8\n"
    )
    low_multiple, price_mismatch = result.parsed.report.warnings
    assert "(row 4 '1e9')" in low_multiple and "price times shares (row 3 '1e12')" in price_mismatch


def test_dollar_market_cap_in_a_row_of_yen_is_excluded(parse_content):
    result = parse_content("Name,Exchange,Currency,Market Cap,Revenue\nA,NYSE,JPY,9e9,2e12\n")
    assert (result["equity_value"], result["revenue"]) == ([None], [2e12])
    assert "--map 'Market Cap=market_value:USD'" in result.report_text


def test_likeliest_value_column_is_suggested(parse_content):
    result = parse_content("Company,Deal Size,Paper Worth,Phone\nA,$9B,$2.1B,4930123456789\n")
    assert "--map 'Paper Worth=round_value'" in result.report_text
    assert "likeliest" not in parse_content("Company,Rank,City\nA,1,Ulm\n").report_text
