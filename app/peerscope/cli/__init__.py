"""The `peerscope` command line. Heavy modules are imported lazily, so `--help` stays fast."""

import os
import sys
from typing import Annotated
lazy import importlib.metadata

import typer

from peerscope.cli import (
    data,
    deals,
    evaluate,
    keys,
    queries,
    scenario,
    screening,
    serve,
    snapshots,
    workspace,
)
from peerscope.cli.console import print_error
from peerscope.cli.context import check_platform
from peerscope_model.errors import PeerscopeError

_QUERY_PANEL = "Queries"
# These load both torch and FAISS, themselves or in a child process.
_MODEL_COMMANDS = ("demo", "serve", "build", "evaluate", "worker", "jobs")

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"peerscope {importlib.metadata.version('peerscope')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Similar companies, competitors and valuations. Try `peerscope demo`, or `peerscope serve FILE`."""
    if context.invoked_subcommand in _MODEL_COMMANDS:
        check_platform()


app.command("demo")(serve.serve_demo)
app.command("serve")(serve.serve_store)
app.command("import")(data.import_data)
app.command("build")(snapshots.build_snapshot)
app.command("similar", rich_help_panel=_QUERY_PANEL)(queries.find_similar)
app.command("competitors", rich_help_panel=_QUERY_PANEL)(queries.find_competitors)
app.command("rank", rich_help_panel=_QUERY_PANEL)(queries.rank_candidates)
app.command("valuation", rich_help_panel=_QUERY_PANEL)(queries.estimate_valuation)
app.command("screen", rich_help_panel=_QUERY_PANEL)(screening.screen_companies)
app.command("match", rich_help_panel=_QUERY_PANEL)(screening.match_companies)
app.command("segments", rich_help_panel=_QUERY_PANEL)(screening.find_segments)
app.command("buyers", help="List who would acquire a company.", rich_help_panel=_QUERY_PANEL)(
    deals.find_counterparties
)
app.command("targets", help="List what a company would acquire next.", rich_help_panel=_QUERY_PANEL)(
    deals.find_counterparties
)
app.command("gaps", rich_help_panel=_QUERY_PANEL)(deals.analyze_gaps)
app.command("changes", rich_help_panel=_QUERY_PANEL)(deals.report_changes)
app.command("plan", rich_help_panel=_QUERY_PANEL)(deals.plan_deals)
app.command("scenario", rich_help_panel=_QUERY_PANEL)(scenario.simulate_scenario)
app.command("batch", rich_help_panel=_QUERY_PANEL)(queries.run_batch)
app.command("mcp", rich_help_panel=_QUERY_PANEL)(queries.serve_mcp)
app.command("evaluate")(evaluate.evaluate_methods)
app.command("export")(data.export_data)
app.command("backup")(data.back_up_store)
app.command("restore")(data.restore_store)
app.add_typer(snapshots.app, name="snapshots")
app.add_typer(keys.app, name="keys")
app.add_typer(workspace.app, name="workspace")
app.command("worker")(serve.start_worker)
app.command("jobs")(serve.start_job_runner)
app.command("migrate")(data.migrate_store)


def main() -> None:
    """Run a command. An exception becomes a message and exit status 1, unless the log level is debug."""
    try:
        app(prog_name="peerscope")
    except Exception as error:
        if os.environ.get("PEERSCOPE_LOG_LEVEL", "").lower() == "debug":
            raise
        if isinstance(error, PeerscopeError):
            print_error(error.message, error.remedy)
        elif isinstance(error, OSError):
            print_error(str(error))
        else:
            print_error(f"{type(error).__name__}: {error}", "Set PEERSCOPE_LOG_LEVEL=debug for a traceback.")
        sys.exit(1)
