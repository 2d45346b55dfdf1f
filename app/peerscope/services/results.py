"""Shared by the ranking services: selecting the rows that may be results, and encoding results as JSON."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from peerscope.services.fields import serialize_with_fields
from peerscope.services.resolution import resolve_excluded_rows
from peerscope_client.schemas.matching import MatchRequest
from peerscope_client.schemas.queries import FilteredRequest, Range, SearchRequest, ValuationQuery
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.summaries import ResultColumn, SummaryFragment, join_fragments
from peerscope_model.catalog.terms import TermQuery, describe_term_matches, match_terms, parse_terms
from peerscope_model.engine import Engine, Hits, Subject


def _convert_numpy_value(value: object) -> object:
    if isinstance(value, np.float32):  # `item` would add the spurious digits of the float64 conversion.
        return float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return list(value)
    raise NotImplementedError(f"Cannot encode {type(value).__name__} as JSON.")


_ENCODER = msgspec.json.Encoder(enc_hook=_convert_numpy_value)


def encode_json(value: object) -> bytes:
    """Encode a response. `msgspec.Raw` is embedded verbatim, and NaN and infinities become null."""
    return _ENCODER.encode(value)


def build_conditions(request: FilteredRequest) -> dict[str, object] | None:
    """Return the request's `filter` in the form that the catalog takes."""
    if not request.filter:
        return None
    return {
        column: vars(condition) if isinstance(condition, Range) else condition
        for column, condition in request.filter.items()
    }


def parse_request_terms(request: FilteredRequest) -> TermQuery | None:
    if isinstance(request, SearchRequest) and request.terms:
        return parse_terms(request.terms.all, request.terms.any, request.terms.none)
    return None


def compute_allowed_mask(
    catalog: Catalog, request: SearchRequest | ValuationQuery | MatchRequest
) -> tuple[np.ndarray, int]:
    """Return a mask of the rows that may be results, and the number excluded by an unknown value."""
    conditions = build_conditions(request)
    allowed_mask, unknown_count = catalog.select_rows(
        conditions, include_unknown=request.include_unknown, currency=request.currency
    )
    if terms := parse_request_terms(request):
        term_mask = match_terms(catalog.overlay, terms)
        allowed_mask = allowed_mask & term_mask
        if unknown_count:
            lenient_mask, _ = catalog.select_rows(conditions, include_unknown=True, currency=request.currency)
            unknown_count = int(np.count_nonzero(lenient_mask & term_mask & ~allowed_mask))
    if request.exclude:
        allowed_mask = allowed_mask.copy()
        allowed_mask[resolve_excluded_rows(catalog, request.exclude)] = False
    return allowed_mask, unknown_count


def encode_summary(fragment: SummaryFragment) -> msgspec.Raw:
    return msgspec.Raw(b"".join((b"{", fragment, b"}")))


def encode_summaries(fragments: Sequence[SummaryFragment]) -> msgspec.Raw:
    return msgspec.Raw(join_fragments(fragments))


def encode_results(
    engine: Engine,
    hits: Hits,
    seeds: Sequence[Subject],
    extra_columns: Mapping[bytes, ResultColumn],
    request: SearchRequest,
) -> msgspec.Raw:
    """Encode each hit's summary, score, value in `extra_columns`, and the reasons and fields of `request`."""
    catalog = engine.catalog
    columns: dict[bytes, ResultColumn] = {b"score": hits.scores}
    if request.explain:
        explainers = [engine.create_explainer(seed) for seed in seeds]
        terms = parse_request_terms(request)
        columns[b"reasons"] = [
            [
                *explainers[hit.seed_index](engine.get_stored_subject(hit.row)),
                *(describe_term_matches(catalog.get_fields(hit.row), terms) if terms else ()),
            ]
            for hit in hits
        ]
    columns |= extra_columns
    return msgspec.Raw(serialize_with_fields(catalog, hits.rows, columns, request.fields, request.currency))
