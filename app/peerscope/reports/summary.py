"""The first sheet of a valuation's workbook: the chain from the peers' multiples to the equity value."""

from collections.abc import Iterable

from peerscope.reports.comps import (
    FINANCIAL_COLUMNS,
    MULTIPLE_TERMS,
    Cell,
    Formula,
    Row,
    StyledValue,
    build_header_row,
    get_multiple_style,
    get_working_columns,
)
from peerscope_client.schemas.roll_forward import RollForwardStep
from peerscope_client.schemas.valuation import Adjustment, Interval, MultipleSummary, Valuation
from peerscope_model.valuation.bridge import DISTRESS_FRACTION


class SummarySheet:
    """The `rows` of the Valuation sheet, built top to bottom so that formulas can refer to earlier cells."""

    def __init__(self, valuation: Valuation) -> None:
        self._valuation = valuation
        self._addresses: dict[str, str] = {}
        name = valuation.company.name or valuation.company.id or "Unnamed company"
        self.rows: list[Row] = [
            [StyledValue(f"Valuation of {name}", "title")],
            ["Currency", valuation.currency],
            ["As of", valuation.as_of],
            ["Basis", valuation.basis],
            ["Learned from", valuation.population.description],
        ]
        self._add_inputs()
        self._add_multiples()
        self._add_adjustments()
        self._add_result()
        if carried := valuation.roll_forward:
            self._start_section("Roll forward", "Equity value", "Factor", "Reason")
            self.rows.append(
                [f"Value as of {carried.last_as_of}", StyledValue(carried.last_value, "money input")]
            )
            self._add_steps(carried.last_value, carried.adjustments)
        self.rows.append([])
        self.rows.extend([warning] for warning in valuation.warnings)

    def _start_section(self, *titles: str) -> int:
        """Append an empty row and a header, and return the number of the next row."""
        self.rows += [[], build_header_row(*titles)]
        return len(self.rows) + 1

    def _add_named_row(self, key: str, label: str, *cells: Cell) -> None:
        """Append a row, and record the address of the first of `cells` under `key`."""
        self.rows.append([label, *cells])
        self._addresses[key] = f"$B${len(self.rows)}"

    def _add_inputs(self) -> None:
        valuation, company = self._valuation, self._valuation.company
        self._start_section("The company", "")
        for field, label in FINANCIAL_COLUMNS.items():
            self._add_named_row(field, label, StyledValue(getattr(company, field), "money input"))
        expression = "{debt}-{cash}".format_map(self._addresses)
        net_debt = Formula(expression, (company.debt or 0) - (company.cash or 0), "money")
        note = "Assumed: no debt or cash was given." if valuation.assumes_no_net_debt else None
        self._add_named_row("net_debt", "Net debt", net_debt, note)
        statistic = StyledValue(valuation.statistic, "input")
        self._add_named_row("statistic", "Statistic", statistic, "median or harmonic_mean")

    def _add_multiples(self) -> None:
        first_row_number = self._start_section(
            "Multiple",  # A
            "Peers",  # B
            "Lower quartile",  # C
            "Median",  # D
            "Upper quartile",  # E
            "Harmonic mean",  # F
            "Company's figure",  # G
            "Implied enterprise value",  # H
            "Implied equity value",  # I
            "Weight in the base value",  # J
            "Note",
        )
        for index, multiple in enumerate(self._valuation.multiples):
            row_number = first_row_number + index
            statistics = _build_statistic_cells(multiple, index, row_number, len(self._valuation.comparables))
            implied_values = self._build_implied_value_cells(multiple, row_number)
            weight = StyledValue(multiple.weight, "percent input")
            self.rows.append([multiple.label, *statistics, *implied_values, weight, multiple.reason])
        column = "H" if self._valuation.enterprise_value else "I"
        self._addresses["implied_values"] = f"{column}{first_row_number}:{column}{len(self.rows)}"
        self._addresses["weights"] = f"J{first_row_number}:J{len(self.rows)}"

    def _build_implied_value_cells(self, multiple: MultipleSummary, row_number: int) -> Row:
        """Build columns G to I."""
        addresses, (numerator, denominator) = self._addresses, MULTIPLE_TERMS[multiple.name]
        condition = f"AND(B{row_number}>0,G{row_number}>0)"
        implied = f'IF({addresses["statistic"]}="median",D{row_number},F{row_number})*G{row_number}'
        enterprise_cell = None
        if self._valuation.enterprise_value and (numerator == "enterprise_value" or multiple.weight):
            enterprise_cell = Formula(f'IF({condition},{implied},"")', multiple.enterprise_value, "money")
            implied = self._format_bridge(f"H{row_number}")
        equity_value = multiple.equity_value.estimate if multiple.equity_value else None
        return [
            Formula(addresses[denominator], multiple.metric or 0, "money") if denominator else 1,
            enterprise_cell,
            Formula(f'IF({condition},{implied},"")', equity_value, "money"),
        ]

    def _format_bridge(self, value: str) -> str:
        """Return the formula of `bridge.compute_equity_value` for the enterprise value in cell `value`."""
        difference, threshold = f"{value}-{self._addresses['net_debt']}", f"{DISTRESS_FRACTION}*{value}"
        return f"IF({difference}>={threshold},{difference},({threshold})^2/(2*{threshold}-({difference})))"

    def _add_adjustments(self) -> None:
        valuation = self._valuation
        self._start_section("From the peers to the company", "Value", "Factor", "Reason")
        # If a multiple is left with no peer, the others share its weight.
        expression = "SUMPRODUCT({implied_values},{weights})/SUMPRODUCT(ISNUMBER({implied_values})*{weights})"
        value = valuation.base_value
        self.rows.append(["Base value", Formula(expression.format_map(self._addresses), value, "total")])
        self._add_steps(value, valuation.adjustments)
        self._addresses["estimate"] = f"B{len(self.rows)}"

    def _add_steps(self, value: float, adjustments: Iterable[Adjustment | RollForwardStep]) -> None:
        """Append one row per adjustment, each multiplying the row above, which starts at `value`."""
        for adjustment in adjustments:
            value, row_number = value * adjustment.factor, len(self.rows) + 1
            product = Formula(f"B{row_number - 1}*C{row_number}", value, "money")
            self.rows.append(
                [
                    f"× {adjustment.name}",
                    product,
                    StyledValue(adjustment.factor, "factor input"),
                    adjustment.text,
                ]
            )

    def _add_result(self) -> None:
        valuation, addresses, equity = self._valuation, self._addresses, self._valuation.equity_value
        row_number = self._start_section("Result", "Estimate", "80% interval: low", "High")
        value = valuation.enterprise_value or equity
        cells = [
            Formula(f"{addresses['estimate']}*{amount / value.estimate!r}", amount, "total")
            for amount in _list_amounts(value)
        ]
        if valuation.enterprise_value:
            self.rows.append(["Enterprise value", *cells])
            cells = [
                Formula(self._format_bridge(f"{column}{row_number}"), amount, "total")
                for column, amount in zip("BCD", _list_amounts(equity), strict=True)
            ]
        self._add_named_row("equity_value", "Equity value", *cells)
        if known := valuation.known_value:
            known_value = StyledValue(known.equity_value, "money")
            self._add_named_row("known_value", "Known equity value", known_value, known.as_of)
            gap = Formula("{equity_value}/{known_value}-1".format_map(addresses), known.gap, "percent")
            self.rows.append(["Gap to it", gap])


def _list_amounts(interval: Interval) -> tuple[float, float, float]:
    return interval.estimate, interval.low, interval.high


def _build_statistic_cells(
    multiple: MultipleSummary, multiple_index: int, row_number: int, peer_count: int
) -> Row:
    """Build columns B to F."""
    values, *columns = get_working_columns(multiple_index)
    weight, reciprocals, _, _, lower, median, upper = (f"Workings!{column}2" for column in columns)
    results = {
        lower: multiple.lower_quartile,
        median: multiple.median,
        upper: multiple.upper_quartile,
        f"{weight}/{reciprocals}": multiple.harmonic_mean,
    }
    row: Row = [Formula(f"COUNT(Workings!{values}3:{values}{peer_count + 2})", multiple.count)]
    for expression, result in results.items():
        row.append(Formula(f'IF(B{row_number}>0,{expression},"")', result, get_multiple_style(multiple)))
    return row
