"""Training on planted deals between the session's companies."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from peerscope_model.deals.history import Deals
from peerscope_model.evaluation.buyers import evaluate_buyers
from peerscope_model.training import deals as training

DEAL_COUNT = 160


@pytest.fixture(autouse=True)
def report_all_metrics(monkeypatch):
    monkeypatch.setattr(training, "MIN_METRIC_DEAL_COUNT", 1)


def plant_deals(engine, buyers, targets, years=None):
    years = np.linspace(2015, 2024.9, len(targets)) if years is None else years
    ranker = engine.deal_ranker
    return replace(
        ranker, entries=replace(ranker.entries, acquisitions=Deals.from_arrays(buyers, targets, years))
    )


def train_model(ranker):
    return training.train_model(ranker, np.random.default_rng(0))


def test_model_learns_a_pattern_that_the_prior_lacks(engine, market):
    """The buyer is the largest employer of the target's country, whatever their industries."""
    companies = market.companies.with_row_index("row").drop_nulls(["country", "employees"])
    companies = companies.with_columns(buyer=pl.col("row").sort_by("employees").last().over("country"))
    deals = companies.filter(pl.col("row") != pl.col("buyer")).sample(fraction=1, shuffle=True, seed=0)
    earlier, later = deals.head(DEAL_COUNT), deals.slice(DEAL_COUNT, 40)
    prior_ranker = plant_deals(engine, earlier["buyer"].to_numpy(), earlier["row"].to_numpy())
    model, metrics = train_model(prior_ranker)
    ranker = replace(prior_ranker, entries=replace(prior_ranker.entries, model=model))

    def compute_accuracy(ranker):
        allowed_mask = engine.catalog.select_rows(
            {"status": ["operating", "acquired", "closed"]}
        ).allowed_mask
        hits = (
            ranker.find_buyers(engine.get_stored_subject(row), 1, allowed_mask, [row]).hits
            for row in later["row"]
        )
        return np.mean([hit.rows[0] == buyer for hit, buyer in zip(hits, later["buyer"], strict=True)])

    assert (prior_ranker.method, ranker.method) == ("deal_history", "learned")
    assert metrics["buyer_recall_at_10"] > 0.8
    assert compute_accuracy(ranker) > 0.7 > 0.5 > compute_accuracy(prior_ranker)

    buyer = later["buyer"].mode().item()
    allowed_mask = engine.catalog.select_rows().allowed_mask
    hits = ranker.find_buyers(engine.get_stored_subject(0), 100, allowed_mask, [0]).hits
    assert 0 < hits.scores.sum() < 1.001
    rows = ranker.find_targets(engine.get_stored_subject(buyer), 10, allowed_mask, [buyer]).hits.rows
    assert (market.companies["country"].gather(rows) == market.companies["country"][buyer]).mean() > 0.7


def test_validation_cannot_see_the_deals_that_it_scores(engine):
    """Every buyer is random and buys once. About 70 companies could be next, so chance is 0.15."""
    rows = np.random.default_rng(1).permutation(300)
    _, metrics = train_model(plant_deals(engine, rows[:150], rows[150:]))
    assert metrics["buyer_recall_at_10"] < 0.35


@pytest.mark.parametrize("year", [np.nan, 2020.5])
def test_deals_without_an_order_keep_the_prior(engine, year):
    model, metrics = train_model(
        plant_deals(engine, np.arange(150) % 5, np.arange(150, 300), np.full(150, year))
    )
    assert model.pair_network is None and not metrics


def test_evaluation_counts_the_rank_of_each_labelled_buyer(engine):
    catalog, ranker = engine.catalog, engine.deal_ranker
    rows = ranker.find_buyers(
        engine.get_stored_subject(0), 51, catalog.select_rows().allowed_mask, [0]
    ).hits.rows
    labels = pl.DataFrame({"target": [0] * 4, "buyer": rows[[9, 10, 49, 50]]})
    metrics = evaluate_buyers(engine, labels)
    assert (metrics["buyers recall@10"].value, metrics["buyers recall@50"].value) == (0.25, 0.75)
    first_time_count = np.count_nonzero(ranker.market.acquisitions.count_deals(rows[[9, 10, 49, 50]]) == 0)
    assert metrics["buyers first-time recall@10"].labels == first_time_count
