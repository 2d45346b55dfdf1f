"""Resolve the companies in a request, referenced by text or described inline, to the engine's subjects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeGuard

from peerscope.ingest import parse_company
from peerscope.serving.state import ServingState
from peerscope_client.schemas.companies import CompanyIn, CompanyRef
from peerscope_model.catalog import Catalog
from peerscope_model.catalog.summaries import (
    CompanySummary,
    SummaryFragment,
    parse_fragments,
    serialize_summary,
)
from peerscope_model.data.dataset import Company
from peerscope_model.engine import Engine, Subject
from peerscope_model.errors import InvalidInputError, PeerscopeError

# An id is a hash lookup, but a name may need a fuzzy search. This many names can still run on the event loop.
MAX_QUICK_NAMES = 20
MAX_REPORTED_COLUMNS = 10
RELATION_ENDPOINTS: tuple[Literal["source", "target"], ...] = ("source", "target")
# The keys that mark a company's private values in a response.
PRIVATE_KEY = "private"
PRIVATE_FIELDS_KEY = "private_fields"
_REFERENCE_TYPES = frozenset({str})


@contextmanager
def prefix_error_field(prefix: str) -> Iterator[None]:
    """Prepend `prefix` to the `field` of any `PeerscopeError` raised in the block."""
    try:
        yield
    except PeerscopeError as error:
        error.field = ".".join(filter(None, (prefix, error.field))) or None
        raise


def resolve_row(catalog: Catalog, reference: str, field: str) -> int:
    """Return the row of an id, domain, name or ticker. An error names the request's `field`."""
    try:
        return catalog.resolve_row(reference)
    except PeerscopeError as error:
        error.field = field
        raise


def resolve_rows(catalog: Catalog, references: Sequence[str], field: str) -> list[int]:
    return [
        resolve_row(catalog, reference, f"{field}[{index}]") for index, reference in enumerate(references)
    ]


def resolve_excluded_rows(catalog: Catalog, exclude: Sequence[str]) -> list[int]:
    """Return the rows that `exclude` names with their duplicates, which would otherwise replace them."""
    return [*catalog.get_duplicate_rows(row) for row in resolve_rows(catalog, exclude, "exclude")]


def normalize_company(company: CompanyIn, **overrides: str) -> Company:
    """Normalize an inline company as an imported row would be."""
    fields = company.model_dump(exclude_unset=True)
    fields.pop("snapshot", None)  # A GET response includes it, and must be accepted as input.
    if fields.pop(PRIVATE_FIELDS_KEY, None) is not None:
        fields.pop(PRIVATE_KEY, None)
    return parse_company((fields.pop("attributes", None) or {}) | fields | overrides)


def are_all_references(companies: Sequence[CompanyRef]) -> TypeGuard[Sequence[str]]:
    """Return whether every company is referenced by text, and none is described inline."""
    return _REFERENCE_TYPES.issuperset(map(type, companies))


def identify_company(
    catalog: Catalog, company: CompanyRef, field: str, index: int | None = None
) -> int | Company:
    """Return a stored company's row, or the normalized inline company. Errors name `field[index]`."""
    if isinstance(company, str) and (row := catalog.find_row(company)) is not None:
        return row
    field = field if index is None else f"{field}[{index}]"
    if isinstance(company, str):
        return resolve_row(catalog, company, field)
    if company.id and company.model_fields_set == {"id"}:
        return resolve_row(catalog, company.id, f"{field}.id")
    with prefix_error_field(field):
        inline_company = normalize_company(company)
        _resolve_relation_endpoints(catalog, inline_company)
    has_columns = any(
        value is not None for name, value in inline_company.fields.items() if name != "attributes"
    )
    if not (has_columns or inline_company.relations or inline_company.affiliations):
        remedy = "Give at least a description, or name a stored company."
        raise InvalidInputError(
            "The company has none of the columns of `companies`.", remedy=remedy, field=field
        )
    return inline_company


def _resolve_relation_endpoints(catalog: Catalog, company: Company) -> None:
    """Replace each other endpoint with a stored id. An unknown endpoint would be dropped silently."""
    for index, relation in enumerate(company.relations):
        for endpoint in RELATION_ENDPOINTS:
            reference = relation.get(endpoint)
            if reference is not None and reference != company.id:
                row = resolve_row(catalog, reference, f"relations[{index}].{endpoint}")
                relation[endpoint] = catalog.get_id(row)


def build_subjects(engine: Engine, companies: Sequence[int | Company]) -> list[Subject]:
    """Return a subject for each row or inline company. Inline companies share one call to the worker."""
    inline_companies = [company for company in companies if isinstance(company, Company)]
    encoded_subjects = iter(engine.encode_subjects(inline_companies) if inline_companies else ())
    return [
        next(encoded_subjects) if isinstance(company, Company) else engine.get_stored_subject(company)
        for company in companies
    ]


def resolve_subjects(engine: Engine, companies: Sequence[CompanyRef], field: str) -> list[Subject]:
    catalog = engine.catalog
    identified = [identify_company(catalog, company, field, index) for index, company in enumerate(companies)]
    return build_subjects(engine, identified)


def resolve_subject(engine: Engine, company: CompanyRef) -> Subject:
    return build_subjects(engine, [identify_company(engine.catalog, company, "company")])[0]


def serialize_subject(catalog: Catalog, subject: Subject) -> SummaryFragment:
    if subject.company:
        is_private = subject.row is not None and catalog.is_private(subject.row)
        return serialize_summary(subject.company.fields, is_private=is_private)
    assert subject.row is not None
    return catalog.summaries.get_fragment(subject.row)


def summarize_subjects(catalog: Catalog, subjects: Sequence[Subject]) -> list[CompanySummary]:
    return parse_fragments([serialize_subject(catalog, subject) for subject in subjects])


def list_unknown_column_warnings(companies: Sequence[CompanyRef]) -> list[str]:
    """Warn of unknown columns. A misspelled column becomes an attribute, which no model reads."""
    if are_all_references(companies):
        return []
    names = {*(company.model_extra or ()) for company in companies if not isinstance(company, str)}
    names -= {"snapshot", PRIVATE_KEY, PRIVATE_FIELDS_KEY} if PRIVATE_FIELDS_KEY in names else {"snapshot"}
    if not names:
        return []
    reported_names = ", ".join(sorted(names)[:MAX_REPORTED_COLUMNS])
    return [f"These are not columns of `companies`, so no model reads them: {reported_names}."]


def list_state_warnings(state: ServingState) -> list[str]:
    """Return the warnings that apply to every response computed from `state`."""
    warnings = []
    if state.is_degraded:
        warnings.append("Recently written companies are ranked roughly until the worker has embedded them.")
    if state.overlay_overflow:
        warnings.append("An import is too large to show before the next build. Run `peerscope build`.")
    return warnings
