import pytest

from peerscope.ingest import headers
from peerscope.ingest.units import Unit, extract_unit


@pytest.mark.parametrize("table_kind", headers.SYNONYMS)
def test_every_synonym_matches_its_field_in_any_case_or_spelling(table_kind):
    for target_field, synonyms in headers.SYNONYMS[table_kind].items():
        for name in synonyms:
            camel_case = name.title().replace(" ", "")
            for spelling in (name, name.upper(), name.replace(" ", "_"), f" {name.title()}: ", camel_case):
                assert headers.matches_field(spelling, target_field, table_kind), spelling


@pytest.mark.parametrize(
    ("name", "target_field", "unit"),
    [
        ("Valuation ($B)", "round_value", Unit("$", 10**9)),
        ("Revenue (US$ m) FY2023", "revenue", Unit("USD", 10**6)),
        ("Turnover £'000", "revenue", Unit("GBP", 10**3)),
        ("Revenue (x 1,000 EUR)", "revenue", Unit("EUR", 10**3)),
        ("Revenue ($000,000)", "revenue", Unit("$", 10**6)),
        ("Umsatz in T EUR", "revenue", Unit("EUR", 10**3)),
        ("Receita (R$ mil)", "revenue", Unit("BRL", 10**3)),
        ("Omsättning (MSEK)", "revenue", Unit("SEK", 10**6)),
        ("売上高（百万円）", "revenue", Unit("JPY", 10**6)),
        ("Market Cap (CAD $ bn)", "market_value", Unit("CAD", 10**9)),
        ("Market value (as of March 31, 2023)", "market_value", Unit()),
        ("market_cap_usd_m", "market_value", Unit("USD", 10**6)),
        ("Net income (loss)", "net_income", Unit()),
        ("Revenue (ARR)", "revenue", Unit()),
        ("Total Debt (MRQ)", "debt", Unit()),
        ("YoY Sales Growth %", "revenue_growth", Unit(percent=True)),
        ("Bloomberg Ticker", "ticker", Unit()),
        ("Founder Name", "founders", Unit()),
        ("Industry / Niche", "industry", Unit()),
        ("Post Money Value", "round_value", Unit()),
        ("last_rnd_val_usd_m", "round_value", Unit("USD", 10**6)),
        ("Most Recent Private Valuation ($bn)", "round_value", Unit("$", 10**9)),
        ("Cumulative Capital Raised", "funding_total", Unit()),
        ("tot_fndg_amt", "funding_total", Unit()),
        ("Mrkt Cap", "market_value", Unit()),
        ("Ent Val", "enterprise_value", Unit()),
        ("net_inc_ttm", "net_income", Unit()),
        ("rev_gr_pct", "revenue_growth", Unit(percent=True)),
        ("Cash & Equiv.", "cash", Unit()),
        ("emp_cnt", "employees", Unit()),
        ("hq_ctry", "country", Unit()),
        ("Yr Founded", "founded_year", Unit()),
        ("Lead Investors Include", "investors", Unit()),
        ("Revenue (12 months)", "revenue", Unit()),
    ],
)
def test_header_with_qualifiers_gives_field_and_unit(name, target_field, unit):
    assert (headers.match_header(name).target_field, extract_unit(name)) == (target_field, unit)


@pytest.mark.parametrize(
    "name",
    [
        "Revenue (Q1)",
        "Quarterly Revenue",
        "Revenue 2025E",
        "Revenue 2099",
        "Revenue (FY1)",
        "Revenue T-1",
        "Revenue per Employee",
        "Revenue (export)",
        "EV/Revenue",
        "Debt/Equity",
        "EBITDA Margin",
        "EBITDA %",
        "Profit (operating)",
        "Debt (net)",
        "Net Debt",
        "Current Assets",
        "Cash Flow",
        "Market Cap Rank",
        "Pre-money Valuation",
        "Last Funding Amount",
        "Funding (Series A)",
        "Revenue Growth (5Y)",
        "Price",
        "# of Investors",
        "Employee Growth",
        "First Name",
        "Parent Company",
        "Last Activity",
        "Account Status",
        "Revenue (6 months)",
        "Revenue 9M",
        "pre_money_val",
        "last_rnd_amt",
        "latest_raised_amt",
        "rev_per_emp",
        "Val / Rev",
        "Op Inc",
        "Funding Rounds",
        "Number of Fundings",
        "Valuation Step-up",
        "Number of Lead Investors",
    ],
)
def test_header_of_a_different_metric_does_not_match(name):
    assert headers.match_header(name) is None
