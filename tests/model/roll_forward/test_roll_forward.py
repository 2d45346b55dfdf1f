import copy
import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from peerscope_model.catalog.history import History
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.errors import InvalidInputError
from peerscope_model.evaluation.roll_forward import evaluate_roll_forward
from peerscope_model.valuation.financials import is_lender
from peerscope_model.valuation.roll_forward.model import RollForwardModel
from peerscope_model.valuation.roll_forward.types import RollForwardRequest
from peerscope_model.valuation.types import ValuationRequest

TEASER = {"description": "Payroll software for small businesses.", "revenue": 4e7, "ebitda": 4e6}


@pytest.fixture(scope="module")
def dates(market):
    """Two month ends a year apart, with more history before and after."""
    month_ends = market.history.drop_nulls("equity_value")["as_of"].unique().sort()
    return month_ends[-18], month_ends[-6]


@pytest.fixture(scope="module")
def rows(engine, market):
    """The operating companies that have a history."""
    rows = map(engine.catalog.find_row, market.history["id"].unique().sort())
    return [row for row in rows if not is_lender(engine.catalog.get_fields(row))]


@pytest.fixture(scope="module")
def carry_value(engine, dates):
    def carry_value(company, *, model=None, last_value=1e8, last_as_of=dates[0], currency=None, **options):
        is_row = isinstance(company, int)
        subject = (
            engine.get_stored_subject(company) if is_row else engine.encode_subjects([Company(company)])[0]
        )
        request = RollForwardRequest(
            last_value=last_value,
            last_as_of=last_as_of,
            currency=currency
            or engine.get_company(subject).fields.get("currency")
            or engine.catalog.currency,
            options=ValuationRequest(
                **{"as_of": dates[1], "supplied_columns": () if is_row else company, **options}
            ),
            own_rows=engine.find_seed_rows([subject]),
        )
        return (model or engine.roll_forward_model).carry_value(subject, request)

    return carry_value


@pytest.fixture(scope="module")
def create_model(engine, market):
    def create_model(history):
        catalog = copy.copy(engine.catalog)
        catalog.history = History.from_dataset(replace(market, history=history))
        return RollForwardModel(catalog, engine.ranker.get_text_features)

    return create_model


def get_factors(result):
    return {step["name"]: step["factor"] for step in result["adjustments"]}


def compute_width(result):
    return math.log(result["high"] / result["low"])


def test_factors_multiply_to_the_estimate(carry_value, rows):
    for company in [*rows[:8], TEASER | {"revenue_growth": 0.3}]:
        result = carry_value(company)
        factors, peers = get_factors(result), result["peers"]
        assert {"peers", "market", "revenue"} <= factors.keys()
        assert result["estimate"] == pytest.approx(1e8 * math.prod(factors.values()), rel=1e-12)
        assert factors["peers"] == pytest.approx(math.prod((1 + p["change"]) ** p["weight"] for p in peers))
        assert result["low"] < result["estimate"] < result["high"]
        assert not any(
            "nan" in step["text"].split() or "nan%" in step["text"] for step in result["adjustments"]
        )


def test_result_is_proportional_to_the_last_value(carry_value, rows):
    small, large = (carry_value(rows[0], last_value=value) for value in (1e3, 1e12))
    for name in ("estimate", "low", "high"):
        assert large[name] == pytest.approx(small[name] * 1e9)


@pytest.mark.parametrize(("column", "sign"), [("revenue", 1), ("ebitda", 1), ("cash", 1), ("debt", -1)])
def test_estimate_is_monotone_in_each_figure(engine, carry_value, rows, column, sign):
    for row in np.random.default_rng(0).choice(rows, 3, replace=False).tolist():
        fields = engine.catalog.get_fields(row)
        shares = (-1, -1e-9, 0, 1e-9, 0.1, 1) if column == "ebitda" else (0, 1e-9, 0.1, 1, 100)
        companies = [{"id": fields["id"], column: share * fields["revenue"]} for share in shares]
        estimates = [sign * carry_value(company)["estimate"] for company in companies]
        assert estimates == sorted(estimates)
        assert estimates[0] < estimates[-1]


def test_growth_raises_a_teaser(carry_value):
    results = [carry_value(TEASER | {"revenue_growth": growth}) for growth in (-0.5, 0.0, 0.3, 1.0)]
    assert np.all(np.diff([result["estimate"] for result in results]) > 0)
    assert "Give its revenue_growth" in carry_value(TEASER)["warnings"][0]


def test_later_data_and_own_later_values_are_not_used(engine, market, carry_value, create_model, rows, dates):
    is_own = (pl.col("id") == engine.catalog.get_id(rows[0])) & (pl.col("as_of") > dates[0])
    history = market.history.filter(pl.col("as_of") <= dates[1]).with_columns(
        pl.when(~is_own).then(pl.col("equity_value", "enterprise_value", "share_price"))
    )
    assert carry_value(rows[0], model=create_model(history)) == carry_value(rows[0])


def test_excluded_companies_have_no_effect(engine, market, carry_value, create_model, rows):
    ids = [peer["id"] for peer in carry_value(rows[0])["peers"][:5]]
    result = carry_value(rows[0], exclude=list(map(engine.catalog.find_row, ids)))
    expected = carry_value(rows[0], model=create_model(market.history.filter(~pl.col("id").is_in(ids))))
    assert result["estimate"] == pytest.approx(expected["estimate"])
    assert result["estimate"] != pytest.approx(carry_value(rows[0])["estimate"])


def test_named_peer_gives_its_own_change(engine, market, carry_value, rows, dates):
    peer_id = engine.catalog.get_id(rows[1])
    earlier, later = market.history.filter(pl.col("as_of").is_in(dates), id=peer_id).sort("as_of")[
        "equity_value"
    ]
    result = carry_value(TEASER, peers=[rows[1]])
    assert get_factors(result) == {"peers": pytest.approx(later / earlier)}
    assert compute_width(result) > compute_width(carry_value(TEASER, peers=rows[:20]))


def test_added_peer_joins_those_found(engine, carry_value, rows):
    found_ids = {peer["id"] for peer in carry_value(rows[0])["peers"]}
    row = next(row for row in rows[1:] if engine.catalog.get_id(row) not in found_ids)
    result = carry_value(rows[0], add_peers=[row, row, rows[0]])
    assert sorted(peer["id"] for peer in result["peers"]) == sorted({*found_ids, engine.catalog.get_id(row)})
    assert engine.catalog.get_name(rows[0]) in result["warnings"][0]


def test_zero_horizon_gives_the_last_value(carry_value, rows, dates):
    result = carry_value(rows[0], as_of=dates[0])
    assert (result["low"], result["estimate"], result["high"], result["adjustments"]) == (1e8, 1e8, 1e8, [])


def test_last_value_after_as_of_is_rejected(carry_value, rows, dates):
    with pytest.raises(InvalidInputError, match="is after as_of") as error:
        carry_value(rows[0], last_as_of=dates[1], as_of=dates[0])
    assert error.value.field == "last_value.as_of"


def test_no_history_widens_the_interval(market, carry_value, create_model):
    teaser = TEASER | {"revenue_growth": 0.3}
    result = carry_value(teaser, model=create_model(market.history.clear()))
    assert list(get_factors(result)) == ["revenue"]
    assert "No peer has recorded values" in result["warnings"][0]
    assert compute_width(result) > compute_width(carry_value(teaser))


def test_period_beyond_the_history_widens_the_interval(carry_value):
    covered, result = carry_value(TEASER, as_of=None), carry_value(TEASER, as_of="2040")
    assert result["estimate"] == pytest.approx(covered["estimate"])
    assert compute_width(result) > 2 * compute_width(covered)
    assert any(f"to {covered['as_of']}. The rest" in warning for warning in result["warnings"])


def test_share_prices_replace_missing_values(market, carry_value, create_model):
    history = market.history.with_columns(share_price=pl.col("equity_value") / 1e6)
    prices = schema.conform_table(history.select("id", "as_of", "currency", "share_price"), schema.HISTORY)
    result, expected = (carry_value(TEASER, model=create_model(table)) for table in (prices, history))
    assert result["estimate"] == pytest.approx(expected["estimate"])
    assert result["peers"]


def test_other_currency_adds_the_change_in_the_rate(engine, carry_value, dates):
    teaser = TEASER | {"currency": "USD"}
    earlier, later = (engine.catalog.exchange_rates.convert_amount(1, "USD", "JPY", date) for date in dates)
    expected = get_factors(carry_value(teaser)) | {"currency": later / earlier}
    assert get_factors(carry_value(teaser, currency="JPY")) == pytest.approx(expected)


def test_evaluation_scores_each_label(engine, carry_value, rows, dates):
    estimates = np.array([carry_value(row)["estimate"] for row in rows[:3]])
    labels = pl.DataFrame({"id": rows[:3], "equity_value": estimates / [1, 1.01, 100]}).with_columns(
        last_value=1e8, last_as_of=pl.lit(dates[0]), as_of=pl.lit(dates[1])
    )
    metrics = evaluate_roll_forward(engine, labels)
    assert metrics["roll forward median error"].value == pytest.approx(0.01)
    assert metrics["roll forward 80% coverage"].value == pytest.approx(2 / 3)
