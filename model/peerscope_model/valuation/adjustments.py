"""Names the differences between a company and its peers, and states each one in a sentence."""

import math
from collections.abc import Iterator

from peerscope_model.data.money import format_amount
from peerscope_model.valuation.comps_table import CompsTable
from peerscope_model.valuation.curve import (
    ASSETS,
    BOOK_VALUE,
    CASH_FLOW,
    EARNINGS,
    GROSS_PROFIT,
    NET_INCOME,
    REVENUE,
)
from peerscope_model.valuation.features import DAYS_PER_YEAR, FeatureGroup
from peerscope_model.valuation.financials import FIGURE_FIELDS, Financials, format_day
from peerscope_model.valuation.multiples import VALUE_MULTIPLE

type Step = tuple[str, float, str]  # an adjustment's name, log factor and sentence

_MAX_RATIO = 10  # beyond this a ratio says less than the amounts do
_MIN_STEP = 1e-9
_LABELS = ("revenue", "gross profit", "EBITDA", "net income", "free cash flow", "book value", "total assets")
_MARGIN_LABELS = ("", "gross margin", "EBITDA margin", "net margin", "free cash flow margin")


class StepWriter:
    """Divides the distance from the base value to the comparables' estimate into named steps."""

    def __init__(self, financials: Financials, table: CompsTable, currency: str, edge_count: float) -> None:
        self._financials, self._table, self._currency = financials, table, currency
        self._edge_count, self._peers = edge_count, table.peer_traits

    def list_steps(self, effects: dict[FeatureGroup, float], day: float) -> list[Step]:
        """`effects` are the learned effects of the differences that the curve does not cover."""
        chain, steps = self._table.chain, list[Step]()
        # A step for a figure that the company did not give is counted with size.
        size_step = chain.log_value - chain.base_value + effects["size"] + effects["assets"]
        if chain.curve_scale:
            steps += self._list_figure_steps(effects["assets"])
            size_step -= sum([step for _, step, _ in steps])
        if abs(size_step) > _MIN_STEP:
            steps.append(("size", size_step, self._describe_size()))
        for name in ("funding", "age", "timing", "description", "network"):
            if abs(effects[name]) > _MIN_STEP:
                steps.append((name, effects[name], self._describe_trait(name, day)))
        return steps

    def _is_known(self, figure: int) -> bool:
        return not math.isnan(self._financials[FIGURE_FIELDS[figure]])

    def _list_figure_steps(self, assets_effect: float) -> Iterator[Step]:
        chain, growth = self._table.chain, self._financials["revenue_growth"]
        if not math.isnan(growth):
            peer_growth = self._peers["revenue_growth"]
            peers = "an unknown rate" if math.isnan(peer_growth) else _format_ratio(peer_growth)
            yield (
                "growth",
                chain.growth,
                f"Its revenue growth is {_format_ratio(growth)}, against {peers} for its peers.",
            )

        if self._financials["lender"]:
            if self._is_known(NET_INCOME):
                is_return = self._is_known(BOOK_VALUE)
                text = (
                    self._compare_ratio(NET_INCOME, BOOK_VALUE, "return on equity")
                    if is_return
                    else self._compare_margin(NET_INCOME)
                )
                yield "return_on_equity" if is_return else "margin", chain.margin, text
            if self._is_known(REVENUE) and abs(chain.gross_margin) > _MIN_STEP:
                yield (
                    "revenue",
                    chain.gross_margin,
                    self._compare_ratio(REVENUE, BOOK_VALUE, "ratio of revenue to book value"),
                )
        else:
            profits = [figure for figure in (EARNINGS, NET_INCOME, CASH_FLOW) if self._is_known(figure)]
            if profits:
                yield "margin", chain.margin, self._compare_margin(profits[0])
            if self._is_known(GROSS_PROFIT) and abs(chain.gross_margin) > _MIN_STEP:
                yield "gross_margin", chain.gross_margin, self._compare_margin(GROSS_PROFIT)
            if profits[1:] and abs(chain.conversion) > _MIN_STEP:
                texts = [self._compare_conversion(figure, profits[0]) for figure in profits[1:]]
                yield "conversion", chain.conversion, " ".join(texts)

        # Against the peers' value itself, the difference in scale is one of size.
        step = assets_effect + (chain.scale if self._table.base_weights[VALUE_MULTIPLE] < 0.5 else 0)
        if (self._is_known(ASSETS) or self._is_known(BOOK_VALUE)) and abs(step) > _MIN_STEP:
            yield "assets", step, self._describe_assets()

    def _format_money(self, amount: float) -> str:
        return "unknown" if math.isnan(amount) else f"{self._currency} {format_amount(amount)}"

    def _compare_ratio(self, numerator: int, denominator: int, label: str) -> str:
        """Compare a ratio with the typical peer's, or the amounts where the ratio is meaningless."""
        amount, divisor = (self._financials[FIGURE_FIELDS[figure]] for figure in (numerator, denominator))
        peer_amount, peer_divisor = (
            self._table.typical_figures[figure] for figure in (numerator, denominator)
        )
        is_meaningful = abs(amount) < _MAX_RATIO * divisor and abs(peer_amount) < _MAX_RATIO * peer_divisor
        own = _format_ratio(amount / divisor) if is_meaningful else self._format_money(amount)
        verb = "are" if numerator == ASSETS and not is_meaningful else "is"
        opening = f"Its {label if is_meaningful else _LABELS[numerator]} {verb} {own}"
        if peer_amount <= 0:
            return f"{opening}, and that of most of its peers is not positive."
        peers = (
            _format_ratio(peer_amount / peer_divisor) if is_meaningful else self._format_money(peer_amount)
        )
        return f"{opening}, against {peers} for its peers."

    def _compare_margin(self, figure: int) -> str:
        return self._compare_ratio(figure, REVENUE, _MARGIN_LABELS[figure])

    def _compare_conversion(self, figure: int, source: int) -> str:
        return self._compare_ratio(figure, source, f"ratio of {_LABELS[figure]} to {_LABELS[source]}")

    def _describe_assets(self) -> str:
        if not self._is_known(ASSETS):
            return self._compare_ratio(BOOK_VALUE, REVENUE, "ratio of book value to revenue")
        texts = (
            []
            if self._financials["lender"]
            else [self._compare_ratio(ASSETS, REVENUE, "ratio of assets to revenue")]
        )
        if self._is_known(BOOK_VALUE):
            texts.append(self._compare_ratio(BOOK_VALUE, ASSETS, "equity ratio"))
        return " ".join(texts) or self._describe_size()

    def _describe_size(self) -> str:
        financials, peers = self._financials, self._peers
        if not self._table.chain.curve_scale:
            return _compare_counts("Its headcount", financials["employees"], peers["employees"])
        if self._is_known(BOOK_VALUE) and not self._is_known(ASSETS) and not self._is_known(REVENUE):
            return self._compare_ratio(BOOK_VALUE, REVENUE, "book value")
        uses_assets = (
            financials["lender"]
            or self._table.base_weights[VALUE_MULTIPLE] >= 0.5
            or not self._is_known(REVENUE)
        )
        if uses_assets and self._is_known(ASSETS):
            opening, own, peer_amount = (
                "Its total assets are",
                financials["total_assets"],
                peers["total_assets"],
            )
        elif self._is_known(REVENUE):
            opening, own, peer_amount = "Its revenue is", financials["revenue"], peers["revenue"]
        else:
            opening, own, peer_amount = (
                "Its other figures suggest revenue of",
                self._table.own_figures[REVENUE],
                peers["revenue"],
            )
        return (
            f"{opening} {self._format_money(own)}, against {self._format_money(peer_amount)} for its peers."
        )

    def _describe_trait(self, name: str, day: float) -> str:
        financials, peers = self._financials, self._peers
        match name:
            case "funding":
                own, peer_funding = map(
                    self._format_money, (financials["funding_total"], peers["funding_total"])
                )
                return f"Its funding is {own}, against {peer_funding} for its peers."
            case "age":
                age = 1970 + day / DAYS_PER_YEAR - financials["founded_year"]
                return _compare_counts(
                    "Its age in years", age, 1970 + peers["day"] / DAYS_PER_YEAR - peers["founded_year"]
                )
            case "timing":
                own, peer_date = (format_day(date // 1) or "no date" for date in (day, peers["day"]))
                return f"It is valued as of {own}, against {peer_date} for its peers."
            case "description":
                lengths = _compare_counts(
                    "Its description's length", financials["description"], peers["description"]
                )
                return f"{lengths} The factor also reflects the scale that its wording suggests."
        counts = _compare_counts(
            "Its number of links to people, investors and companies", self._edge_count, peers["edge_count"]
        )
        return f"{counts} The factor also reflects who they are, their stakes and their other companies."


def _format_ratio(ratio: float) -> str:
    return f"{ratio:.1%}" if abs(ratio) < 1 else f"{ratio:.0%}"


def _compare_counts(subject: str, own: float, peers: float) -> str:
    own_text, peer_text = ("unknown" if math.isnan(count) else f"{count:,.0f}" for count in (own, peers))
    return f"{subject} is {own_text}, against {peer_text} for its peers."
