"""Check an import against the stored companies: which source it refreshes, and whether its ids still fit."""

import re
from dataclasses import replace

import polars as pl
from rapidfuzz import fuzz

from peerscope.ingest.companies import build_base_id
from peerscope.ingest.figure_changes import FORCE_REMEDY, check_figure_changes
from peerscope.ingest.loader import ParsedImport
from peerscope.ingest.report import ParseReport, format_examples, quote_value
from peerscope_model.data import names, schema
from peerscope_model.errors import InvalidInputError

# The columns of the stored companies that the checks read, besides `source`.
STORED_COLUMNS = ("id", "name", "website", "country", "currency", "employees", *schema.MONEY_COLUMNS)

# The parts of a file name that differ between two exports of one table.
_VERSION_PART = re.compile(
    r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober"
    r"|ember)?(?![a-z])|(?<![a-z])(?:copy|final|new|old|latest|updated?|v|csv|tsv|xlsx|gz)(?![a-z])|[\W\d_]"
)
# The share of companies that two sources have in common, if their names match and otherwise.
_MIN_OVERLAP_WITH_NAME = 0.5
_MIN_OVERLAP = 0.75
_MIN_NAME_SIMILARITY = 80
# A merger can swap a few ids. More than this count or share of them is a shifted column.
_MAX_MOVED_COUNT = 9
_MAX_MOVED_SHARE = 0.02
_MIN_REPLACED_COUNT = 5


def reconcile_import(
    parsed: ParsedImport, source: str, stored: pl.DataFrame, *, is_source_explicit: bool, force: bool
) -> tuple[ParsedImport, str]:
    """Return `parsed` with unambiguous ids, and the source to store it under. Extends `parsed.report`.

    `stored` has `source` and `STORED_COLUMNS` for each stored row of each source.
    """
    if parsed.companies is None or stored.is_empty():
        return parsed, source
    stored = stored.select("source", *STORED_COLUMNS)
    if not is_source_explicit and source not in stored["source"]:
        source = _find_refreshed_source(parsed.companies, source, stored, parsed.report) or source
    own_rows = stored.filter(pl.col("source") == source)
    new_ids = _find_replacement_ids(
        parsed.companies, own_rows, stored.filter(pl.col("source") != source), parsed.report, force=force
    )
    companies = parsed.companies.with_columns(pl.col("id").replace(new_ids))
    pairs = _join_stored_rows(companies, own_rows)
    _check_identities(pairs, own_rows, parsed.report, force=force)
    check_figure_changes(pairs, parsed.report, force=force)
    return _replace_ids(parsed, new_ids) if new_ids else parsed, source


def _join_stored_rows(companies: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Join by id, in id order. The stored columns get the suffix `_stored`."""
    return companies.select(*STORED_COLUMNS, "attributes").join(stored, on="id", suffix="_stored").sort("id")


def _are_similar_names(first: str, second: str) -> bool:
    first_words, second_words = names.extract_core_words(first), names.extract_core_words(second)
    keys = "".join(first_words), "".join(second_words)
    initials = ["".join(word[0] for word in words) for words in (second_words, first_words)]
    return (
        keys[0] == initials[0]
        or keys[1] == initials[1]
        or fuzz.ratio(*keys) >= _MIN_NAME_SIMILARITY
        or fuzz.token_set_ratio(" ".join(first_words), " ".join(second_words)) >= _MIN_NAME_SIMILARITY
    )


def _select_different_companies(pairs: pl.DataFrame) -> pl.DataFrame:
    """Select the `pairs` with dissimilar names and no common website. Adds `has_other_site`."""
    # A table without names uses the ticker as the name.
    pairs = pairs.filter(
        pl.col("name") != pl.col("name_stored"),
        pl.all_horizontal(pl.col("name", "name_stored") != pl.col("id")),
    )
    sites = [
        pl.Series([names.build_site_key(url) or None for url in pairs[column]], dtype=pl.String)
        for column in ("website", "website_stored")
    ]
    similar = [_are_similar_names(*row) for row in pairs.select("name", "name_stored").iter_rows()]
    return pairs.with_columns(has_other_site=sites[0] != sites[1]).filter(
        ~pl.Series(similar, dtype=pl.Boolean), pl.col("has_other_site").fill_null(True)
    )


def _find_refreshed_source(
    companies: pl.DataFrame, source: str, stored: pl.DataFrame, report: ParseReport
) -> str | None:
    """Return the stored source that has mostly the same companies, and the same name but for a date."""
    pairs = _join_stored_rows(companies, stored)
    pairs = pairs.join(_select_different_companies(pairs), on=["id", "source"], how="anti")
    overlaps = pairs["source"].value_counts().sort("count", "source", descending=True).rows()
    for other_source, shared_count in overlaps:
        has_same_name = _VERSION_PART.sub("", source.lower()) == _VERSION_PART.sub("", other_source.lower())
        row_count = min((stored["source"] == other_source).sum(), len(companies))
        if has_same_name and shared_count >= _MIN_OVERLAP_WITH_NAME * row_count:
            report.notes.append(
                f"{source} refreshes source {other_source!r}, with which it shares {shared_count:,} "
                f"companies. To keep both, add --source {source!r}."
            )
            return str(other_source)
    for other_source, shared_count in overlaps:
        rows = stored.filter(pl.col("source") == other_source)
        has_same_columns = all(
            bool(rows[name].count()) == bool(companies[name].count()) for name in STORED_COLUMNS
        )
        if has_same_columns and _MIN_OVERLAP * max(len(rows), len(companies)) <= shared_count < len(rows):
            raise InvalidInputError(
                f"{source} has {shared_count:,} of the {len(rows):,} companies of source {other_source!r}, "
                "so it may be a later export of that source.",
                remedy=f"Add --source {other_source!r} to replace it, or --source {source!r} to keep both.",
                field="source",
            )
    return None


def _find_replacement_ids(
    companies: pl.DataFrame,
    own_rows: pl.DataFrame,
    other_rows: pl.DataFrame,
    report: ParseReport,
    *,
    force: bool,
) -> dict[str, str]:
    """Map each ticker that is another company's id to a generated id. Reject other colliding ids."""
    added = companies.join(own_rows, on="id", how="anti")
    is_ticker = pl.col("attributes").str.json_path_match("$.ticker").eq_missing(pl.col("id"))
    has_other_country = pl.col("country") != pl.col("country_stored")
    collisions = _select_different_companies(_join_stored_rows(added, other_rows))
    conflicts = collisions.filter(~is_ticker, pl.col("has_other_site") | has_other_country)
    if len(conflicts) and not force:
        descriptions = (
            f"{quote_value(company_id)} is {quote_value(name)} here "
            f"and {quote_value(other_name)} in {source!r}"
            for company_id, name, other_name, source in conflicts[
                "id", "name", "name_stored", "source"
            ].rows()
        )
        raise InvalidInputError(
            f"{len(conflicts):,} ids belong to other companies: {format_examples(descriptions)}.",
            remedy=f"Use distinct ids in each source. {FORCE_REMEDY}",
        )
    # Within one country, a ticker under another name is a renamed company.
    colliding_ids = set(
        collisions.filter(is_ticker, pl.col("has_other_site") | has_other_country.fill_null(True))["id"]
    )
    own_ids, new_ids, examples = set(own_rows["id"]), {}, []
    if not colliding_ids and not own_ids:
        return {}
    rows = added.filter(is_ticker).select("id", "name", "website", "country")
    for ticker, name, website, country in rows.iter_rows():
        new_id = f"{build_base_id(name, website, country)}-{ticker.lower()}"
        # An id that an earlier import generated is kept after the collision has ended.
        if ticker in colliding_ids or new_id in own_ids:
            new_ids[ticker] = new_id
    for ticker, name, other_name in (
        collisions["id", "name", "name_stored"].unique(maintain_order=True).rows()
    ):
        if ticker in new_ids:
            examples.append(
                f"{ticker} stays {quote_value(other_name)}, and {quote_value(name)} is {new_ids[ticker]}"
            )
    if examples:
        report.notes.append(
            f"Tickers that are ids in another source get new ids: {format_examples(examples)}."
        )
    return new_ids


def _replace_ids(parsed: ParsedImport, new_ids: dict[str, str]) -> ParsedImport:
    def replace_in(frame: pl.DataFrame | None, *columns: str) -> pl.DataFrame | None:
        return None if frame is None else frame.with_columns(pl.col(columns).replace(new_ids))

    history = replace_in(parsed.history, "id")
    return replace(
        parsed,
        companies=replace_in(parsed.companies, "id"),
        relations=replace_in(parsed.relations, "source", "target"),
        affiliations=replace_in(parsed.affiliations, "company"),
        history=None if history is None else history.sort("id", "as_of"),
    )


def _check_identities(
    pairs: pl.DataFrame, own_rows: pl.DataFrame, report: ParseReport, *, force: bool
) -> None:
    """Reject a refresh in which many ids denote other companies than before, and report a few."""
    unique_rows = own_rows.filter(pl.col("name").is_unique())
    renamed = pairs.filter(pl.col("name") != pl.col("name_stored"))
    # The id that had the name must have lost it: otherwise the two are namesakes.
    kept_ids = pairs.filter(pl.col("name") == pl.col("name_stored"))
    moved = renamed.join(unique_rows.join(kept_ids, on="id", how="anti"), on="name", how="semi")
    replaced = _select_different_companies(renamed)
    problem = None
    if len(moved) > 1 and len(moved) > min(_MAX_MOVED_COUNT, _MAX_MOVED_SHARE * len(pairs)):
        replaced, problem = moved, "now have the name of another stored id"
    elif len(replaced) >= _MIN_REPLACED_COUNT and 2 * len(replaced) > len(pairs):
        problem = "now name another company"
    if replaced.is_empty():
        return
    examples = format_examples(
        f"{quote_value(company_id)} was {quote_value(old_name)} and is {quote_value(name)}"
        for company_id, old_name, name in replaced["id", "name_stored", "name"].iter_rows()
    )
    message = (
        f"{len(replaced):,} of {len(pairs):,} ids {problem or 'now have an unrelated name'}: {examples}."
    )
    if problem and not force:
        raise InvalidInputError(
            message, remedy=f"Check that the id column is not shifted, sorted or renumbered. {FORCE_REMEDY}"
        )
    report.warnings.append(message)
