"""Lay out a valuation's peers as sheets of values and formulas. `summary` builds the first sheet on them.

- Comparables: one row per peer, with its financials and multiples.
- Workings: one row per peer, with the intermediate terms of the weighted statistics.
- Precedents: one row per past deal.

The formulas must compute the same results as `peerscope_model.valuation.multiples`.
"""

import math
from typing import Literal, NamedTuple

lazy from xlsxwriter.utility import xl_col_to_name

from peerscope_client.schemas.valuation import Comparable, MultipleName, MultipleSummary, Valuation

type Style = Literal[
    "text",
    "title",
    "heading",
    "money",
    "total",
    "multiple",
    "percent",
    "factor input",
    "input",
    "money input",
    "percent input",
]
type Scalar = str | float | None
type Cell = Scalar | StyledValue | Formula
type Row = list[Cell]


class StyledValue(NamedTuple):
    value: Scalar
    style: Style


class Formula(NamedTuple):
    expression: str
    result: Scalar = None
    style: Style = "text"


# Field name -> label.
FINANCIAL_COLUMNS = {
    "revenue": "Revenue",
    "ebitda": "EBITDA",
    "net_income": "Net income",
    "book_value": "Book value",
    "debt": "Debt",
    "cash": "Cash",
}
PEER_COLUMNS = {
    "name": "Company",
    "id": "Id",
    "industry": "Industry",
    "country": "Country",
    "as_of": "Value dated",
    "basis": "Basis",
    "similarity": "Similarity",
    "weight": "Weight",
    "equity_value": "Equity value",
    "enterprise_value": "Enterprise value",
    **FINANCIAL_COLUMNS,
    "revenue_growth": "Revenue growth",
}
_PEER_STYLES: dict[str, Style] = {
    "similarity": "percent",
    "revenue_growth": "percent",
    "weight": "percent input",
    **dict.fromkeys(("equity_value", "enterprise_value", *FINANCIAL_COLUMNS), "money input"),
}
# Multiple name -> numerator and denominator.
MULTIPLE_TERMS = {
    "ev_revenue": ("enterprise_value", "revenue"),
    "ev_ebitda": ("enterprise_value", "ebitda"),
    "pe": ("equity_value", "net_income"),
    "pb": ("equity_value", "book_value"),
    "value": ("enterprise_value", None),
}
_PRECEDENT_MULTIPLES: dict[MultipleName, str] = {
    "ev_revenue": "EV/revenue",
    "ev_ebitda": "EV/EBITDA",
    "pe": "P/E",
    "pb": "P/B",
}
_PRIVATE_NOTE = "Private to your workspace."
# The columns of the Workings sheet for each multiple. A quartile is the sum of its column.
_WORKING_TITLES = (
    "used",
    "weight",
    "weight over multiple",
    "weight below",
    "weight at or below",
    "part of the lower quartile",
    "part of the median",
    "part of the upper quartile",
)


def _get_peer_column(field: str) -> str:
    return xl_col_to_name(list(PEER_COLUMNS).index(field))


def get_working_columns(multiple_index: int) -> list[str]:
    """Return the letters of one multiple's `_WORKING_TITLES` columns."""
    start = 1 + len(_WORKING_TITLES) * multiple_index
    return [xl_col_to_name(start + offset) for offset in range(len(_WORKING_TITLES))]


def get_multiple_style(multiple: MultipleSummary) -> Style:
    return "money" if multiple.name == "value" else "multiple"


def build_header_row(*titles: str) -> Row:
    return [StyledValue(title, "heading") for title in titles]


def format_peer_notes(peer: Comparable, valuation: Valuation) -> str:
    """Join the flags of `peer` and the reasons why any of its multiples are unused."""
    notes = [*[_PRIVATE_NOTE] * peer.private, *peer.flags]
    for multiple in valuation.multiples:
        if (reason := peer.multiples[multiple.name].reason) not in (None, *peer.flags):
            notes.append(f"{multiple.label}: {reason}")
    return " ".join(notes)


def build_peer_rows(valuation: Valuation) -> list[Row]:
    """Build the Comparables sheet: `PEER_COLUMNS`, each multiple with its 0/1 switch, and the notes."""
    multiple_titles = [*(multiple.label, "Use (1 or 0)") for multiple in valuation.multiples]
    rows = [build_header_row(*PEER_COLUMNS.values(), *multiple_titles, "Notes")]
    for row_number, peer in enumerate(valuation.comparables, start=2):
        addresses = {field: f"{_get_peer_column(field)}{row_number}" for field in PEER_COLUMNS}
        cells: dict[str, Cell] = {
            field: StyledValue(getattr(peer, field), _PEER_STYLES.get(field, "text"))
            for field in PEER_COLUMNS
        }
        derived_enterprise_value = (peer.equity_value or 0) + (peer.debt or 0) - (peer.cash or 0)
        if peer.enterprise_value is not None and math.isclose(
            peer.enterprise_value, derived_enterprise_value
        ):
            expression = "{equity_value}+{debt}-{cash}".format_map(addresses)
            cells["enterprise_value"] = Formula(expression, peer.enterprise_value, "money")
        row = list(cells.values())
        for multiple in valuation.multiples:
            row += _build_peer_multiple_cells(valuation, peer, multiple, addresses)
        rows.append([*row, format_peer_notes(peer, valuation)])
    return rows


def _build_peer_multiple_cells(
    valuation: Valuation, peer: Comparable, multiple: MultipleSummary, addresses: dict[str, str]
) -> Row:
    """Build the ratio and its switch. The switch is 0 for a ratio that is computable but excluded."""
    entry, (numerator, denominator) = peer.multiples[multiple.name], MULTIPLE_TERMS[multiple.name]
    if valuation.enterprise_value is None or peer.enterprise_value is None:
        if denominator and numerator == "enterprise_value":
            return ["n/a", StyledValue(0, "input")]
        numerator = "equity_value"
    terms = addresses[numerator], addresses[denominator] if denominator else "1"
    expression = 'IF(COUNT({0},{1})<2,"n/a",IF(MIN({0},{1})>0,{0}/{1},"NM"))'.format(*terms)
    result = entry.value or ("NM" if entry.status == "not_meaningful" else "n/a")
    switch = 1 if entry.status in ("missing", "not_meaningful") else entry.use
    return [Formula(expression, result, get_multiple_style(multiple)), StyledValue(switch, "input")]


def build_working_rows(valuation: Valuation) -> list[Row]:
    """Build the Workings sheet. Row 2 has the totals, and the peers follow from row 3."""
    titles = [f"{multiple.label}: {title}" for multiple in valuation.multiples for title in _WORKING_TITLES]
    rows: list[Row] = [build_header_row("Company", *titles), ["Window width, and totals"]]
    rows += [[peer.name] for peer in valuation.comparables]
    for multiple_index in range(len(valuation.multiples)):
        columns = get_working_columns(multiple_index)
        values, weights, *_ = ranges = [f"{column}$3:{column}${len(rows)}" for column in columns]
        width, total = (f"{column}$2" for column in columns[:2])
        sums: Row = [Formula(f"SUM({cells})") for cells in ranges]
        rows[1] += [Formula(f"IF({total}>0,SUMSQ({weights})/{total},0)"), *sums[1:3], None, None, *sums[5:]]

        ratio_index = len(PEER_COLUMNS) + 2 * multiple_index
        source_columns = (
            _get_peer_column("weight"),
            xl_col_to_name(ratio_index),
            xl_col_to_name(ratio_index + 1),
        )
        for row_number, row in enumerate(rows[2:], start=3):
            peer_weight, ratio, switch = (
                f"Comparables!{column}{row_number - 1}" for column in source_columns
            )
            value, weight, _, below, up_to, *_ = (f"{column}{row_number}" for column in columns)
            row += [
                Formula(f'IF(AND(ISNUMBER({ratio}),{switch}*{peer_weight}>0),{ratio},"")'),
                Formula(f"IF(ISNUMBER({value}),{switch}*{peer_weight},0)"),
                Formula(f"IF({weight}>0,{weight}/{value},0)"),
                *(Formula(f"SUMPRODUCT(({values}{operator}{value})*{weights})") for operator in ("<", "<=")),
            ]
            for quartile in (1, 2, 3):
                start = f"({total}-{width})*{quartile}/4"
                overlap = f"MAX(0,MIN({up_to},{start}+{width})-MAX({below},{start}))"
                # Peers with equal multiples share the overlap by weight.
                row.append(Formula(f"IF({weight}>0,{value}*{overlap}/{width}*{weight}/({up_to}-{below}),0)"))
    return rows


def build_precedent_rows(valuation: Valuation) -> list[Row]:
    titles = ("Company", "Id", "Buyer", "Date", "Similarity", "Equity value", "Enterprise value")
    rows = [build_header_row(*titles, *_PRECEDENT_MULTIPLES.values(), "Notes")]
    for deal in valuation.precedents:
        amounts = [StyledValue(amount, "money") for amount in (deal.equity_value, deal.enterprise_value)]
        multiples = [StyledValue(deal.multiples.get(name), "multiple") for name in _PRECEDENT_MULTIPLES]
        labels = deal.name, deal.id, deal.buyer_name, deal.date
        rows.append(
            [
                *labels,
                StyledValue(deal.similarity, "percent"),
                *amounts,
                *multiples,
                _PRIVATE_NOTE if deal.private else None,
            ]
        )
    return rows
