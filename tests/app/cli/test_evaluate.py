"""The `evaluate` command, from label files to its report."""

import json

import polars as pl
import pytest


@pytest.fixture
def label_count(service, run_cli, market, monkeypatch, tmp_path, text_cache):
    """Write label files in which companies of one industry are peers, and return the number of triples."""
    monkeypatch.setenv("PEERSCOPE_HOME", str(service.settings.home))
    if not service.settings.cache_directory.exists():
        service.settings.cache_directory.symlink_to(text_cache)
    companies = market.companies.drop_nulls("description")
    id_groups = [group["id"].to_list() for group in companies.partition_by("industry") if group.height > 1]
    triples = [
        (ids[0], ids[1], next_ids[0])
        for ids, next_ids in zip(id_groups, id_groups[1:] + id_groups[:1], strict=True)
    ]
    tables = {
        "cr": (
            ["target", "competitor"],
            [(target, peer) for target, peer, _ in triples] + [("unknown-1", "unknown-2")],
        ),
        "sp": (
            ["a", "b", "label"],
            [*((target, peer, 1), (target, non_peer, 0)) for target, peer, non_peer in triples],
        ),
        "sr": (
            ["target", "candidate0", "candidate1", "label"],
            [(target, non_peer, peer, 1) for target, peer, non_peer in triples],
        ),
        "valuation": (
            ["id", "equity_value"],
            companies.select("id", "equity_value").drop_nulls().head(30).rows(),
        ),
    }
    for name, (columns, rows) in tables.items():
        pl.DataFrame(rows, schema=columns, orient="row").write_csv(tmp_path / f"{name}.csv")
    return len(triples)


def test_default_method_is_scored_on_all_four_label_files(run_cli, label_count):
    report = json.loads(run_cli("evaluate . --json").out)
    metrics = report["methods"]["peerscope"]
    assert min(metrics[name]["value"] for name in ("sp_auc", "sr_accuracy", "recall@50")) > 0.9
    assert metrics["recall@10000"] == {"value": 1, "low": 1, "high": 1, "labels": label_count}
    error = report["valuation"]["median_error"]
    assert 0 < error["low"] < error["value"] < error["high"] < 1.5
    assert f"1 of {label_count + 1} cr labels name an unknown id" in " ".join(report["notes"])


def test_methods_share_one_table_and_inverted_labels_score_low(run_cli, label_count, tmp_path):
    pl.read_csv(tmp_path / "sr.csv").with_columns(label=0).write_csv(tmp_path / "sr.csv")
    output = run_cli("evaluate . --method tfidf --method peerscope-gnn --method neighbours --max-k 100").out
    header, *rows = (line.split() for line in output.splitlines())
    scores = {row[0]: [float(cell) for cell in row[1::4]] for row in rows[:2]}
    assert header == ["figure", "tfidf", "peerscope-gnn", "neighbours"]
    assert min(scores["sp_auc"][:2]) > 0.85
    assert max(scores["sr_accuracy"][:2]) < 0.15


def test_companykg_task_files_are_accepted(run_cli, label_count, tmp_path):
    (tmp_path / "release").mkdir()
    labels = pl.read_csv(tmp_path / "sr.csv").rename(
        lambda name: name if name == "label" else f"{name}_node_id"
    )
    both_splits = pl.concat([labels.with_columns(split=pl.lit(split)) for split in ("test", "validation")])
    both_splits.write_parquet(tmp_path / "release" / "eval_task_sr.parquet.gz")
    report = json.loads(run_cli("evaluate release --json").out)
    assert report["methods"]["peerscope"]["sr_accuracy"]["labels"] == label_count


def test_invalid_input_is_reported(run_cli, label_count, tmp_path):
    assert "no method called 'magic'" in run_cli("evaluate . --method magic", status=1).err
    assert "Prompting is off" in run_cli("evaluate . --method prompting", status=1).err
    assert "no label files" in run_cli("evaluate nowhere", status=1).err
    (tmp_path / "sp.csv").write_text("a,b,label\nx,y,1\nx,z,7\n")
    assert "'7' is not a valid label" in run_cli("evaluate .", status=1).err
