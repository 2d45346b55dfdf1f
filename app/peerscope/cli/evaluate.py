"""The `evaluate` command."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Final, TypedDict

from typer import Argument, Option

from peerscope.cli.console import print_result, print_table, show_progress
from peerscope.cli.context import open_store
lazy from peerscope.ingest.labels import read_labels
lazy from peerscope.pipeline.evaluating import HM2, Evaluator, resolve_method_names
lazy from peerscope_model.evaluation.bootstrap import MetricEstimate

_PRODUCT_TASKS: Final = ("valuation", "roll_forward", "buyers", "shocks")
_METHOD_HELP = (
    "peerscope (the default), peerscope-similar or peerscope-gnn; a baseline such as tfidf, fastrp or "
    "graphmae; all, for all of those; or hm2, for that paper's table. Repeatable."
)

# Metric name to its `value`, `low`, `high` and `labels`.
type Metrics = dict[str, dict[str, float]]


class EvaluationReport(TypedDict):
    """The output of `--json`. Its keys are public."""

    methods: dict[str, Metrics]
    valuation: Metrics
    roll_forward: Metrics
    buyers: Metrics
    shocks: Metrics
    hm2: Sequence[Mapping[str, object]]
    notes: list[str]


def evaluate_methods(
    labels_directory: Annotated[
        Path,
        Argument(metavar="folder", help="A directory of label files, such as cr.csv or valuation.csv."),
    ],
    methods: Annotated[list[str] | None, Option("--method", help=_METHOD_HELP)] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    max_k: Annotated[int, Option(min=50, max=10_000, help="The largest k of recall@k.")] = 10_000,
    llm_url: Annotated[str | None, Option(help="An OpenAI-compatible URL, for prompting.")] = None,
    llm_model: Annotated[str | None, Option(help="The model to request from --llm-url.")] = None,
    llm_key: Annotated[str | None, Option(envvar="PEERSCOPE_LLM_KEY", help="The key for --llm-url.")] = None,
    shots: Annotated[int, Option(min=0, max=20, help="The number of examples in each prompt.")] = 2,
) -> None:
    """Score Peerscope or baseline methods against labels."""
    # Labels are read first, so that a bad file is reported before the slow import of torch.
    labels = read_labels(labels_directory)
    method_names = resolve_method_names(methods or [], include_prompting=bool(llm_url))
    has_product = "peerscope" in method_names
    method_options = {"prompting": {"url": llm_url, "model": llm_model, "api_key": llm_key, "shots": shots}}
    with open_store() as (settings, store), show_progress() as progress:
        evaluator = Evaluator(settings, store, labels, progress)
        estimates_by_method = {
            name: evaluator.evaluate_similarity(name, max_k, **method_options.get(name, {}))
            for name in method_names
            if name != HM2
        }
        report = EvaluationReport(
            methods={
                name: _serialize_metrics(estimates)
                for name, estimates in estimates_by_method.items()
                if estimates
            },
            valuation=_serialize_metrics(evaluator.evaluate_valuation() if has_product else {}),
            roll_forward=_serialize_metrics(evaluator.evaluate_task("roll_forward") if has_product else {}),
            buyers=_serialize_metrics(evaluator.evaluate_task("buyers") if has_product else {}),
            shocks=_serialize_metrics(evaluator.evaluate_task("shocks") if has_product else {}),
            hm2=evaluator.evaluate_hm2() if HM2 in method_names else [],
            notes=evaluator.notes,
        )
    if not any(report.values()):
        report["notes"].append(f"These methods need cr, sp or sr labels, and {labels_directory} has none.")
    if as_json:
        print_result(json.dumps(report, indent=2))
    else:
        _print_report(report)


def _serialize_metrics(estimates: Mapping[str, MetricEstimate]) -> Metrics:
    return {name: estimate._asdict() for name, estimate in estimates.items()}


def _format_estimate(estimate: Mapping[str, float] | None) -> str:
    return "" if estimate is None else "{value:.3f} ({low:.3f} to {high:.3f})".format_map(estimate)


def _print_metrics(title: str, metrics_by_method: Mapping[str, Metrics]) -> None:
    metric_names = dict.fromkeys(*metrics for metrics in metrics_by_method.values())
    rows = (
        [name, *(_format_estimate(metrics.get(name)) for metrics in metrics_by_method.values())]
        for name in metric_names
    )
    print_table([title, *metrics_by_method], rows)


def _print_report(report: EvaluationReport) -> None:
    if report["methods"]:
        _print_metrics("figure", report["methods"])
    for task in _PRODUCT_TASKS:
        if report[task]:
            _print_metrics(task, {"peerscope": report[task]})
    if report["methods"] or any(report[task] for task in _PRODUCT_TASKS):
        print_result("In parentheses: 95% bootstrap intervals.")
    if hm2_rows := report["hm2"]:
        rows = (
            [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()] for row in hm2_rows
        )
        print_table(list(hm2_rows[0]), rows)
    for note in report["notes"]:
        print_result(note)
