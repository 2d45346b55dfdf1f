"""Input files of `match`, `batch` and `rank --file`. `/match` resolves their rows to stored companies."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Unpack

from peerscope.cli.console import print_diagnostic
from peerscope_client import ApiError, AsyncClient, BatchResult, Matched, Ranked
from peerscope_client.batching import BatchEntry
from peerscope_client.messages import Company
from peerscope_client.queries import MatchOptions
from peerscope_client.schemas.base import Problem
from peerscope_client.schemas.matching import MatchResult, MatchRow
from peerscope_client.schemas.queries import Unresolved
from peerscope_model.errors import InvalidInputError, NotFoundError
lazy from peerscope.ingest import read_company_list

MAX_REQUEST_ID_LENGTH = 200
# These keep a request to `/match` small. It reads no more of a text, and resolves each row independently.
MATCH_CHUNK_SIZE = 2_000
MAX_MATCH_TEXT_LENGTH = 1_000
# A candidate is mentioned to the user from this confidence.
MIN_MENTIONED_CONFIDENCE = 0.05
# Any of these makes a row sufficient as a new company.
CONTENT_COLUMNS = (
    "description",
    "keywords",
    "revenue",
    "ebitda",
    "net_income",
    "book_value",
    "funding_total",
)

type FileRow = str | Mapping[str, object]


@dataclass(frozen=True)
class ResolvedRow:
    """A row of an input table, as the `company` of a request."""

    label: str | None
    company: Company | None  # None if the row matches no company, and has too little data to be a new one
    message: str | None = None  # why `company` is None, or else a warning
    is_content_ignored: bool = False  # The stored description and financials replace the row's.


async def match_file(client: AsyncClient, path: Path, **options: Unpack[MatchOptions]) -> Matched:
    """Match each row of a table or a list of names."""
    return await _match_rows(client, read_company_list(path), **options)


async def query_file(
    client: AsyncClient, path: Path, endpoint: str, options: Mapping[str, object], *, override_stored: bool
) -> list[BatchResult]:
    """Query `endpoint` for each company in `path`. JSON Lines that have an `endpoint` are sent unchanged."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        records = _read_json_lines(path)
        if records and isinstance(records[0], dict) and "endpoint" in records[0]:
            return [result async for result in client.batch(records)]

    rows = await _resolve_file(client, path, override_stored)
    requests = []
    for company in (row.company for row in rows if row.company is not None):
        subject = {"companies": [company]} if endpoint == "similar" else {"company": company}
        requests.append({"endpoint": endpoint, "body": {**subject, **options}})
    responses = iter([result async for result in client.batch(requests)] if requests else [])
    results = []
    for index, row in enumerate(rows):
        result = _build_unmatched_result(row) if row.company is None else next(responses)
        if row.message and result.answer:
            result.answer.warnings.insert(0, row.message)
        request_id = (row.label or f"company {index + 1}")[:MAX_REQUEST_ID_LENGTH]
        results.append(replace(result, index=index, id=request_id))
    if ignored_count := sum(row.is_content_ignored for row in rows):
        print_diagnostic(
            f"Rows that used stored data: {ignored_count:,}. --as-given uses the file's text and financials."
        )
    return results


async def rank_file(
    client: AsyncClient,
    candidates: Sequence[str],
    path: Path,
    rank: Callable[[list[Company]], Awaitable[Ranked]],
) -> Ranked:
    """Call `rank` with `candidates` and the rows of `path`. Unmatched rows are reported as `unresolved`."""
    rows = [ResolvedRow(candidate, candidate) for candidate in candidates]
    rows += await _resolve_file(client, path, override_stored=False)
    companies = {index: row.company for index, row in enumerate(rows) if row.company is not None}
    if not companies:
        remedy = "Run `peerscope match --explain` on the file to see why."
        raise NotFoundError(f"No row of {path.name} matches a stored company.", remedy=remedy)
    ranking, row_indexes = await rank(list(companies.values())), list(companies)
    for result in ranking.results:
        result.index = row_indexes[result.index]
    for entry in ranking.unresolved:
        entry.index = row_indexes[entry.index]
    for index, row in enumerate(rows):
        if row.message and row.company is None:
            ranking.unresolved.append(Unresolved(index=index, candidate=row.label, reason=row.message))
        elif row.message:
            ranking.warnings.append(f"{row.label}: {row.message}")
    return ranking


def _read_json_lines(path: Path) -> list[BatchEntry]:
    """Parse the non-blank lines of `path`. The service validates their structure."""
    records = []
    for line_number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            records.append(json.loads(line))
        except ValueError, RecursionError:
            raise InvalidInputError(
                f"{path.name}, line {line_number}: invalid JSON.",
                remedy="Write one object per line, in UTF-8.",
            ) from None
    return records


async def _match_rows(
    client: AsyncClient, rows: Sequence[FileRow], **options: Unpack[MatchOptions]
) -> Matched:
    chunks = batched(map(_select_identifiers, rows), MATCH_CHUNK_SIZE, strict=False)
    response = await client.match(list(next(chunks, ())), **options)
    for chunk in chunks:
        continuation = await client.match(list(chunk), **options)
        response.results += continuation.results
        response.matched += continuation.matched
    for index, result in enumerate(response.results):
        result.index = index
    return response


def _select_identifiers(row: FileRow) -> Company:
    if not isinstance(row, Mapping):
        return (row or "")[:MAX_MATCH_TEXT_LENGTH]
    return {
        column: str(row[column])[:MAX_MATCH_TEXT_LENGTH]
        for column in MatchRow.model_fields
        if row.get(column)
    }


async def _resolve_file(client: AsyncClient, path: Path, override_stored: bool) -> list[ResolvedRow]:
    rows = read_company_list(path)
    matches = await _match_rows(client, rows)
    return [
        _resolve_row(row, match, override_stored) for row, match in zip(rows, matches.results, strict=True)
    ]


def _resolve_row(row: FileRow, match: MatchResult, override_stored: bool) -> ResolvedRow:
    fields = row if isinstance(row, Mapping) else {}
    has_content = any(fields.get(column) is not None for column in CONTENT_COLUMNS)
    inline_company = {column: value for column, value in fields.items() if column not in ("id", "ticker")}
    if match.id is not None:
        if has_content and override_stored:
            return ResolvedRow(match.query, inline_company | {"id": match.id})
        return ResolvedRow(match.query, match.id, is_content_ignored=has_content)
    candidates = " or ".join(
        f"{candidate.name} (id {candidate.id})"
        for candidate in match.candidates
        if candidate.confidence >= MIN_MENTIONED_CONFIDENCE
    )
    hint = f"It may be {candidates}. To match it, give that id." if candidates else ""
    if has_content:
        return ResolvedRow(match.query, inline_company, f"Treated as a new company. {hint}" if hint else None)
    hint = hint or "Add a description to query it as a new company."
    return ResolvedRow(match.query, None, f"No stored company clearly matches {match.query!r}. {hint}")


def _build_unmatched_result(row: ResolvedRow) -> BatchResult:
    problem = Problem.model_construct(
        type="about:blank", title="Not Found", status=404, detail=row.message or ""
    )
    return BatchResult(0, None, None, ApiError(problem))
