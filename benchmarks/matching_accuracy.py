"""Score `/match` on the live snapshot of PEERSCOPE_HOME, against a CSV file of labelled rows."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from peerscope.pipeline.publishing import open_live_snapshot
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_client.schemas.matching import DEFAULT_MIN_CONFIDENCE
from peerscope_model.catalog import Catalog
from peerscope_model.errors import InvalidInputError
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean, bootstrap_metric
from peerscope_model.matching import Matcher, MatchQuery

CALIBRATION_BIN_COUNT = 10
_NO_COMPANY = -1


def evaluate_matching(catalog: Catalog, labels: pl.DataFrame) -> dict[str, MetricEstimate]:
    """Return recall, precision, the null rate of absent companies and the calibration error, where defined.

    `labels` has any of `MatchQuery`'s columns as text, and an `expected_id`, which is null for a company that
    is not stored. Rows that are one company, such as share classes, count as equal.
    """
    columns = [column for column in MatchQuery._fields if column in labels.columns]
    queries = [MatchQuery(**row) for row in labels.select(columns).iter_rows(named=True)]
    candidate_lists = Matcher(catalog).match_queries(queries, catalog.live_mask)
    expected = np.array([_find_company(catalog, company_id) for company_id in labels["expected_id"]])
    best = np.array(
        [catalog.canonical_rows[found[0].row] if found else _NO_COMPANY for found in candidate_lists]
    )
    confidences = np.array([found[0].probability if found else 0 for found in candidate_lists])

    present_mask, matched_mask = expected != _NO_COMPANY, confidences >= DEFAULT_MIN_CONFIDENCE
    correct_mask = present_mask & (best == expected)
    outcomes = {
        "recall": (correct_mask & matched_mask)[present_mask],
        "precision": correct_mask[matched_mask],
        "absent_null_rate": ~matched_mask[~present_mask],
    }
    metrics = {name: bootstrap_mean(values) for name, values in outcomes.items() if len(values)}
    if (candidate_mask := best != _NO_COMPANY).any():
        metrics["calibration_error"] = _estimate_calibration_error(
            confidences[candidate_mask], correct_mask[candidate_mask]
        )
    return metrics


def _find_company(catalog: Catalog, company_id: str | None) -> int:
    if not company_id:
        return _NO_COMPANY
    if (row := catalog.find_row(company_id)) is None:
        remedy = "Leave expected_id blank for a company that is not stored."
        raise InvalidInputError(f"The expected_id {company_id!r} is not a stored id.", remedy=remedy)
    return catalog.canonical_rows.item(row)


def _estimate_calibration_error(confidences: np.ndarray, correct_mask: np.ndarray) -> MetricEstimate:
    """Return the expected calibration error: the mean gap between confidence and accuracy, over bins."""
    bins, errors = (
        (confidences * CALIBRATION_BIN_COUNT).astype(np.int64).clip(max=CALIBRATION_BIN_COUNT - 1),
        confidences - correct_mask,
    )
    return bootstrap_metric(
        lambda indexes: np.abs(np.bincount(bins[indexes], errors[indexes])).sum() / len(indexes), len(bins)
    )


def main() -> None:
    parser, settings = (
        argparse.ArgumentParser("python -m benchmarks.matching_accuracy", description=__doc__),
        Settings.load(),
    )
    parser.add_argument("labels", type=Path, help="the columns of a row of /match, and expected_id")
    labels = pl.read_csv(parser.parse_args().labels, infer_schema=False)
    with Store.open(settings) as store:
        if (snapshot := open_live_snapshot(settings, store)) is None:
            parser.error("Build a snapshot first.")
        for name, metric in evaluate_matching(Catalog.open(snapshot), labels).items():
            print(
                f"{name}: {metric.value:.4f} ({metric.low:.4f} to {metric.high:.4f}; {metric.labels:,} rows)"
            )


if __name__ == "__main__":
    main()
