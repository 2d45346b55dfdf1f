import pytest

from peerscope_model.data import schema
from peerscope_model.errors import InvalidInputError


@pytest.fixture
def parse_history(write_file, parse_paths):
    def parse_history(content, *options, name="history.csv"):
        return parse_paths([write_file(name, content)], *options, known_ids={"A", "B"})

    return parse_history


def test_directory_history_is_sorted_and_takes_the_company_currency(write_file, parse_paths):
    write_file("data/companies.csv", "id,name,currency\nA,Alder,EUR\nB,Birch,\n")
    path = write_file(
        "data/history.csv", "id,as_of,revenue\nB,2024,7e6\nA,2024-06,5e6\nA,2023-06-30,4e6\nA,2022,\n"
    )
    result = parse_paths([path.parent])
    assert result.parsed.history.schema == schema.HISTORY
    assert result.parsed.history.select("id", "as_of", "currency", "revenue").rows() == [
        ("A", "2023-06-30", "EUR", 4e6),
        ("A", "2024-06", "EUR", 5e6),
        ("B", "2024", None, 7e6),
    ]
    assert "assumed" not in result.report_text


def test_vendor_history_is_recognized_by_its_columns(parse_history):
    result = parse_history(
        "Date,Symbol,Close,Adj Close,Market Cap ($M),Volume\n"
        "01/13/2025,A,40,20,1200,5\n01/02/2025,A,38,19,1140,6\n01/02/2025,Z,1,1,30,7\n",
        name="prices.csv",
    )
    assert result.parsed.companies is None
    assert result.list_links("history", "id", "as_of", "share_price", "equity_value", "value_basis") == [
        ("A", "2025-01-02", 19, 1.14e9, "market"),
        ("A", "2025-01-13", 20, 1.2e9, "market"),
        ("Z", "2025-01-02", 1, 3e7, "market"),
    ]
    assert "1 name no company" in result.report_text


def test_table_scale_does_not_apply_to_share_price(parse_history):
    result = parse_history("id,as_of,revenue,share_price\nA,2024,5,12.5\n", "scale=millions")
    assert result.list_links("history", "revenue", "share_price") == [(5e6, 12.5)]


def test_impossible_history_values_are_reported_and_excluded(parse_history):
    result = parse_history("id,as_of,share_price\nA,2024-02-30,5\nA,2024-03-01,0\nA,2024-03-04,6\n")
    assert result.list_links("history", "as_of", "share_price") == [("2024-03-04", 6)]
    assert [issue.column for issue in result.parsed.report.invalid_values] == ["as_of", "share_price"]


def test_complementary_rows_of_one_date_are_merged(parse_history):
    result = parse_history("id,as_of,revenue,share_price\nA,2024,5e6,\nA,2024,,3\nA,2024,,3\nB,2024,,4\n")
    assert result.parsed.history.select("id", "revenue", "share_price").rows() == [
        ("A", 5e6, 3),
        ("B", None, 4),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,as_of,share_price\nA,2024,3\nA,2024,4\n", "share_price 3.0 and 4.0 on 2024"),
        ("id,as_of,share_price\nA,,3\n", "row 2, column 'as_of': the cell is empty"),
        ("id,share_price\nA,3\n", "no column holds the as_of"),
        ("id,as_of,volume\nA,2024,3\n", "no row of this history"),
        ("id,as_of,share_price\nZ,2024,3\n", "not the id of any company"),
    ],
)
def test_invalid_history_is_rejected(parse_history, content, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_history(content)
