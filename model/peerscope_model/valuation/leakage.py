"""Finds the stored rows that may be the subject company, so that their values cannot inform its estimate."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import CompanyFields
from peerscope_model.valuation.financials import FIGURE_FIELDS, Converter, extract_records, stack_fields
from peerscope_model.valuation.pool import UNSEEN_FOLD, Pool

type Figure = tuple[str, float]  # a statement field and its amount

MIN_SHARED_FIGURES = 2  # a single figure can match by chance
MIN_SIGNIFICANT_DIGITS = 4
# A description or website that more companies share is boilerplate, and identifies none of them.
MAX_POSSIBLE_DUPLICATES = 4
# A near duplicate has at least this text similarity, and exceeds the second-best match by this margin.
NEAR_DUPLICATE_SIMILARITY = 0.8
NEAR_DUPLICATE_MARGIN = 0.15
# One figure identifies a company among this many with the most similar text. An anonymized company then
# keeps its match, and its estimate stays continuous, when a request varies one of its two figures.
SINGLE_FIGURE_CANDIDATE_COUNT = 3


def extract_exact_figures(fields: CompanyFields) -> set[Figure]:
    """Return the statement lines that are not round numbers. Many companies share a round estimate."""
    return {
        (name, amount)
        for name in FIGURE_FIELDS
        if (amount := fields.get(name)) and len(f"{abs(amount):.0f}".rstrip("0")) >= MIN_SIGNIFICANT_DIGITS
    }


class StatementIndex:
    """An inverted index from exact figures to rows, which matches one company under different names."""

    def __init__(self, companies: Iterable[tuple[int, CompanyFields]] = ()) -> None:
        self._rows_by_figure: dict[Figure, list[int]] = defaultdict(list)
        for row, fields in companies:
            self.add_company(row, fields)

    def add_company(self, row: int, fields: CompanyFields) -> None:
        for figure in extract_exact_figures(fields):
            self._rows_by_figure[figure].append(row)

    def find_matches(self, fields: CompanyFields) -> list[int]:
        """Return the sorted rows that share at least `MIN_SHARED_FIGURES` figures with `fields`."""
        if not self._rows_by_figure:
            return []
        rows = [*self._rows_by_figure.get((name, fields.get(name, 0)), ()) for name in FIGURE_FIELDS]
        if not rows:
            return []
        return sorted(row for row, count in Counter(rows).items() if count >= MIN_SHARED_FIGURES)


class Identity(NamedTuple):
    """The rows that match the subject company. Each list includes the previous one."""

    duplicates: list[int]  # rows that are the company
    possible_duplicates: list[int]  # adds rows that share its website, description or figures
    near_duplicates: list[int]  # adds a row with almost identical text
    fold: int | None  # the fold whose models were fitted without it; None if it matches several folds
    matches_snapshot: bool  # the snapshot holds exactly this company, in this fold

    @classmethod
    def from_company(
        cls,
        company: Company,
        row: int | None,
        converter: Converter,
        similarities: np.ndarray,
        pool: Pool,
        catalog: Catalog,
        base_catalog: Catalog,
    ) -> Self:
        """Match `company` against both catalogs.

        The models were fitted on `base_catalog`, which still has the companies deleted or renamed since.
        `similarities` has one entry per company of `pool.comps_index`.
        """
        fields = company.fields
        duplicates, base_duplicates, is_unchanged = list[int](), list[int](), False
        if row is not None:
            duplicates = catalog.get_duplicate_rows(row)
            base_duplicates = base_catalog.get_duplicate_rows(row) if row < base_catalog.row_count else []
            is_unchanged = (
                duplicates == base_duplicates
                and catalog.overlay.get_index(row) < 0
                and company == catalog.get_company(row)
            )

        matches = set(_find_statement_matches(fields, converter, pool, base_catalog))
        if not is_unchanged:
            duplicates = sorted({*duplicates, *catalog.find_duplicates(fields)})
            base_duplicates = base_duplicates + base_catalog.find_duplicates(fields)
            matches.update(_find_possible_duplicates(catalog, fields))
            matches.update(_find_possible_duplicates(base_catalog, fields))
        possible_duplicates = sorted(matches.union(duplicates))

        pool_rows = pool.comps_index.rows
        unmatched_similarities = np.where(np.isin(pool_rows, possible_duplicates), 0, similarities)
        (near_index,) = find_near_duplicates(unmatched_similarities[None])
        near_duplicates = possible_duplicates + ([int(pool_rows[near_index])] if near_index >= 0 else [])
        if row is None and not near_duplicates and (figures := extract_exact_figures(fields)):
            similar_rows = pool_rows[np.argsort(-similarities)[:SINGLE_FIGURE_CANDIDATE_COUNT]].tolist()
            near_duplicates = [
                other
                for other in similar_rows
                if figures & extract_exact_figures(base_catalog.get_fields(other))
            ][:1]

        # The most certain match decides the fold.
        duplicate_folds = _get_folds(pool, base_duplicates + duplicates)
        folds = (
            duplicate_folds
            or _get_folds(pool, possible_duplicates)
            or _get_folds(pool, near_duplicates)
            or {UNSEEN_FOLD}
        )
        matches_snapshot = is_unchanged and folds == (duplicate_folds or {UNSEEN_FOLD})
        fold = folds.pop() if len(folds) == 1 else None
        return cls(duplicates, possible_duplicates, near_duplicates, fold, matches_snapshot)

    @classmethod
    def from_duplicates(cls, duplicates: list[int], pool: Pool) -> Self:
        """Return the identity of an unchanged stored company that matches only its own `duplicates`."""
        fold = (_get_folds(pool, duplicates) or {UNSEEN_FOLD}).pop()
        return cls(duplicates, duplicates, duplicates, fold, True)


def find_near_duplicates(similarities: np.ndarray) -> np.ndarray:
    """Return, for each row of `similarities`, the column of its near duplicate, or -1."""
    columns = np.full(len(similarities), -1)
    rows = np.flatnonzero(similarities.max(axis=1) >= NEAR_DUPLICATE_SIMILARITY)
    second_best, best = np.partition(similarities[rows], -2)[:, -2:].T
    columns[rows] = np.where(
        best - second_best >= NEAR_DUPLICATE_MARGIN, similarities[rows].argmax(axis=1), -1
    )
    return columns


def _get_folds(pool: Pool, rows: Iterable[int]) -> set[int]:
    return {pool.fold_by_row[row] for row in rows if row in pool.fold_by_row}


def _find_possible_duplicates(catalog: Catalog, fields: CompanyFields) -> list[int]:
    rows = catalog.find_duplicates(fields, include_possible=True)
    if len(set(catalog.canonical_rows[rows].tolist())) <= MAX_POSSIBLE_DUPLICATES:
        return rows
    without_boilerplate = fields.copy()
    without_boilerplate.pop("description", None)
    without_boilerplate.pop("website", None)
    return catalog.find_duplicates(without_boilerplate, include_possible=True)


def _find_statement_matches(
    fields: CompanyFields, converter: Converter, pool: Pool, base_catalog: Catalog
) -> list[int]:
    """Return the pool's rows that have the same statements as `fields`."""
    if len(extract_exact_figures(fields)) < MIN_SHARED_FIGURES:
        return []
    # The prefilter has a tolerance, because the two sides may have been converted on different dates.
    query_figures = stack_fields(extract_records([fields], converter), FIGURE_FIELDS)
    differences = np.abs(stack_fields(pool.comps_index.financials, FIGURE_FIELDS) - query_figures)
    candidate_mask = (differences < np.abs(query_figures) / 1000).sum(axis=1) >= MIN_SHARED_FIGURES
    candidate_rows = pool.comps_index.rows[candidate_mask].tolist()
    return StatementIndex((row, base_catalog.get_fields(row)) for row in candidate_rows).find_matches(fields)
