"""Tests of the cell parsers: `text`, `numbers`, `dates` and `locations`."""

from datetime import date, timedelta
from random import Random

import polars as pl
import pytest

from peerscope.ingest import dates, locations, numbers, people, text
from peerscope.ingest.numbers import Amount


@pytest.mark.parametrize(
    ("cell", "amount"),
    {
        "$1.2B": Amount(1.2e9, "$"),
        "(45)": Amount(-45),
        "($1.5 million)": Amount(-1.5e6, "$"),
        "12%": Amount(0.12, percent=True),
        "−3,5 %": Amount(-0.035, percent=True),
        "1.234,5 €": Amount(1234.5, "EUR"),
        "CHF 1'250'000": Amount(1.25e6, "CHF"),
        "Rs.1,20,000 Cr": Amount(1.2e12, "INR"),
        "US$ 3bn": Amount(3e9, "USD"),
        "1.2E+09": Amount(1.2e9),
        "450-": Amount(-450),
        "950 (2023)[4]": Amount(950),
        "12億円": Amount(1.2e9, "JPY"),
        **dict.fromkeys(["B2", "1.2.3", "12 apples", "(-5)", "€5 USD", "5 (Q1)", "1,23,4", "", "9" * 99]),
    }.items(),
)
def test_amount_is_parsed_with_its_sign_scale_and_currency(cell, amount):
    assert numbers.parse_amount(cell) == amount


def test_amounts_round_trip_in_every_format():
    rng = Random(0)
    for _ in range(2000):
        decimal_count = rng.randint(0, 4)
        magnitude = round(10 ** rng.uniform(-1, 8), decimal_count)
        group_separator, decimal_mark = rng.choice(
            [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", "."), ("", ",")]
        )
        scale_suffix, scale = rng.choice(
            [("", 1), ("k", 1e3), (" Mio.", 1e6), ("bn", 1e9), (" billion", 1e9)]
        )
        digits = (
            f"{magnitude:,.{decimal_count}f}".translate({ord(","): group_separator, ord("."): decimal_mark})
            + scale_suffix
        )
        template, currency = rng.choice([("{}", None), ("${}", "$"), ("{} €", "EUR"), ("GBP {}", "GBP")])
        sign_template, sign = rng.choice([("{}", 1), ("-{}", -1), ("({})", -1)])
        cell = sign_template.format(template.format(digits))
        assert numbers.parse_amount(cell, decimal_mark) == (
            pytest.approx(sign * magnitude * scale),
            currency,
            False,
        ), cell


def test_dates_round_trip_in_every_format():
    rng = Random(0)
    templates = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%a, %d %B %Y",
    ]
    for _ in range(300):
        day = date(1975, 1, 1) + timedelta(rng.randrange(18_000))
        cells = [(day.strftime(template), None) for template in [*templates, "%Y-%m-%dT10:15:00Z"]]
        cells += [(day.strftime("%d/%m/%Y"), "dmy"), (day.strftime("%m/%d/%Y 9:05 PM"), "mdy")]
        cells += [(str((day - date(1899, 12, 30)).days), None)]
        cells += [(str((day - date(1970, 1, 1)).days * 86_400_000), None)]
        assert {dates.parse_date(*cell) for cell in cells} == {day.isoformat()}, cells


@pytest.mark.parametrize(
    ("cell", "iso_date"),
    {
        "2011": "2011",
        "FY 2011": "2011",
        **dict.fromkeys(["2011-6", "06/2011", "Jun-11", "Juni 2011", "Q2 2011", "TTM 2Q2011"], "2011-06"),
        **dict.fromkeys(["Dec 31", "Sep-30", "December", "soon"]),
    }.items(),
)
def test_date_keeps_its_precision(cell, iso_date):
    assert dates.parse_date(cell) == iso_date


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a, b, and c"], ["a", "b", "c"]),
        (
            ["Cedar, Inc., John Doe, Jr., Alder (Fund I, II)"],
            ["Cedar, Inc.", "John Doe, Jr.", "Alder (Fund I, II)"],
        ),
        (["Design, Tools", "a|b"], ["Design, Tools"]),
        (["a, b; c"], ["a, b", "c"]),
        (["a\nb\na"], ["a", "b"]),
        (["['a', \"b's\"]"], ["a", "b's"]),
        (['[{"name": "a"}, null]'], ["a"]),
        (["a, b"] * 20 + ["x|y"], ["a", "b"]),
        (["n/a"], None),
    ],
)
def test_list_cell_is_split_on_the_separators_of_its_column(cells, expected):
    assert text.split_list_column(pl.Series(cells)).to_list()[0] == expected


def test_ambiguous_state_or_country_code_is_resolved_from_other_cells():
    def resolve_village(*other_locations):
        return locations.resolve_countries(["Smallville, CA", *other_locations])["Smallville, CA"]

    assert [resolve_village("Austin, TX 78701"), resolve_village("Lyon, FR"), resolve_village()] == [
        "US",
        "CA",
        None,
    ]


def test_city_resolves_an_ambiguous_region():
    expected = {
        **dict.fromkeys(
            ["Bunbury, WA", "Adelaide, SA 5000", "Melbourne VIC 3000", "Cairns, Queensland"], "AU"
        ),
        **dict.fromkeys(
            ["Tacoma, WA", "Fresno, CA", "Wilmington, DE", "Atlanta, Georgia", "Paris, TX"], "US"
        ),
        **dict.fromkeys(["Toronto, CA", "Yellowknife, NT", "London, ON", "Victoria, BC"], "CA"),
        **dict.fromkeys(["Chennai, TN", "Pune, Maharashtra", "Bangalore, IN"], "IN"),
        **dict.fromkeys(["Curitiba, PR", "São Paulo, SP", "Brazil, South America"], "BR"),
        **{
            "Berlin, DE": "DE",
            "Tbilisi, Georgia": "GE",
            "Riyadh, SA": "SA",
            "Tel Aviv, IL": "IL",
            "Milano, MI": "IT",
        },
        **{"Ponce, Puerto Rico": "PR", "Hagåtña, Guam": "GU", "Leeds, UK": "GB", "Newcastle, UK": "GB"},
        **{
            "Durban, South Africa": "ZA",
            "Nairobi, Kenya, Africa": "KE",
            "Spain (EMEA)": "ES",
            "Europe": None,
        },
    }
    assert locations.resolve_countries(expected) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Byron, Ada", [("Ada Byron", None)]),
        ("Garcia Lopez, Maria", [("Maria Garcia Lopez", None)]),
        ("van der Berg, Anna J.; Ode, Kim (CTO)", [("Anna J. van der Berg", None), ("Kim Ode", "CTO")]),
        ("Byron, Ada, Ode, Kim", [("Ada Byron", None), ("Kim Ode", None)]),
        ("Dr. Ada Byron Ph.D., FRCP, Kim Ode (MBA)", [("Ada Byron", None), ("Kim Ode", None)]),
        (
            "Ada Byron, Co-Founder & CEO, Jon Meier, Jr.",
            [("Ada Byron", "Co-Founder & CEO"), ("Jon Meier, Jr.", None)],
        ),
        ("Ada Byron - CFO, and Kim Ode", [("Ada Byron", "CFO"), ("Kim Ode", None)]),
        ("Ada Byron, M.D. and Kim Ode", [("Ada Byron", None), ("Kim Ode", None)]),
        ("山田太郎, 鈴木花子", [("山田太郎", None), ("鈴木花子", None)]),
    ],
)
def test_people_are_split_without_degrees_or_inverted_names(cell, expected):
    [actual] = people.split_people_column(pl.Series([cell])).to_list()
    assert [(person["name"], person["role"]) for person in actual] == expected


def test_list_of_countries_resolves_to_no_country():
    expected = {"France, Spain": None, "Atlanta, Georgia, USA": "US", "Hong Kong, China": "HK"}
    assert locations.resolve_countries(expected) == expected


def test_random_cells_are_cleaned_consistently_and_crash_no_parser():
    rng = Random(0)
    characters = "aé\u0301 \t\r\n\x00\x1b\u00a0\u200b\ufeff0123456789.,-/()$%eE²٣|;[]'\""
    cells = ["".join(rng.choices(characters, k=rng.randint(0, 9))) for _ in range(3000)]
    cleaned = [text.clean_text(cell) for cell in cells]
    assert text.clean_column(pl.Series(cells)).to_list() == cleaned
    for cell in filter(None, cleaned):
        assert (amount := numbers.parse_amount(cell)) is None or amount.value == amount.value
        assert (bounds := numbers.parse_range(cell)) is None or bounds[0] <= bounds[1]
        assert (year := dates.parse_year(cell)) is None or isinstance(year, int)
        assert all(text.split_list(cell, ";\n,"))
