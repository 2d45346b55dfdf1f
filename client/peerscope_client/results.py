"""The API's response models, extended with conversion to rows and data frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel
lazy import polars as pl

from peerscope_client.errors import ApiError
from peerscope_client.schemas.companies import Headline, SearchAnswer
from peerscope_client.schemas.deals import BuyersAnswer, TargetsAnswer
from peerscope_client.schemas.gaps import ChangesAnswer, GapsAnswer
from peerscope_client.schemas.matching import MatchAnswer
from peerscope_client.schemas.plans import PlanAnswer
from peerscope_client.schemas.queries import CompetitorsAnswer, RankAnswer, SimilarAnswer
from peerscope_client.schemas.scenarios import ScenarioAnswer
from peerscope_client.schemas.screening import ScreenAnswer
from peerscope_client.schemas.segments import SegmentsAnswer
from peerscope_client.schemas.valuation import ValuationAnswer

type Row = dict[str, object]


class Tabular(ABC):
    """A result that converts to a table."""

    @abstractmethod
    def rows(self) -> list[Row]:
        """Return flat dicts, which `pandas.DataFrame` also accepts."""

    def to_frame(self) -> pl.DataFrame:
        """Return `rows()` as a Polars data frame."""
        return to_frame([self])


def to_frame(items: Iterable[Tabular | Headline]) -> pl.DataFrame:
    """Build one Polars data frame from responses, batch results or the results of `iter_similar`."""
    rows = [*(item.rows() if isinstance(item, Tabular) else [_flatten_model(item)]) for item in items]
    if not rows:
        return pl.DataFrame(schema={"id": pl.String, "name": pl.String})
    return pl.DataFrame(rows, infer_schema_length=None)


def _flatten_value(name: str, value: object) -> Row:
    """Return the cells of one field. An object becomes several columns, and a list one text."""
    if isinstance(value, dict):
        # An interval's estimate takes the name of its field.
        return {
            **_flatten_value(name if key == "estimate" else f"{name}_{key}", item)
            for key, item in value.items()
        }
    if not isinstance(value, list):
        return {name: value}
    if name == "reasons":
        return {name: " ".join(reason["text"].rstrip(".") + "." for reason in value)}
    items = (item.get("name") or item.get("id") if isinstance(item, dict) else item for item in value)
    return {name: "|".join(map(str, items))}


def _flatten_model(model: BaseModel) -> Row:
    row = {**_flatten_value(name, value) for name, value in model.model_dump(exclude_unset=True).items()}
    return {column: row[column] for column in ("id", "name", "score") if column in row} | row


class _ResultList(Tabular):
    """A response whose table has one row for each of its `results`."""

    def rows(self) -> list[Row]:
        return list(map(_flatten_model, vars(self)["results"]))


class Similar(SimilarAnswer, _ResultList):
    """The response of `similar`."""


class Competitors(CompetitorsAnswer, _ResultList):
    """The response of `competitors`."""


class Ranked(RankAnswer, _ResultList):
    """The response of `rank`."""


class Matches(SearchAnswer, _ResultList):
    """The response of `search`."""


class Screened(ScreenAnswer, _ResultList):
    """The response of `screen`."""


class Buyers(BuyersAnswer, _ResultList):
    """The response of `buyers`."""


class Targets(TargetsAnswer, _ResultList):
    """The response of `targets`."""


class Scenario(ScenarioAnswer, _ResultList):
    """The response of `scenario`."""


class Matched(MatchAnswer, Tabular):
    """The response of `match`."""

    def rows(self) -> list[Row]:
        """Return a row for each one supplied, with the columns of its match if it has one."""
        rows = []
        for result in self.results:
            row: Row = {"index": result.index, "query": result.query} | _flatten_model(result)
            row["candidates"] = "|".join(str(candidate.id) for candidate in result.candidates)
            rows.append(row | _flatten_model(result.candidates[0]) | row if result.id else row)
        return rows


class Segmented(SegmentsAnswer, Tabular):
    """The response of `segments`."""

    def rows(self) -> list[Row]:
        return [_flatten_model(segment) | {"currency": self.currency} for segment in self.segments]


class Gaps(GapsAnswer, Tabular):
    """The response of `gaps`."""

    def rows(self) -> list[Row]:
        """Return a row for each element of each set, then one for each group of successors."""
        rows: list[Row] = []
        for kind in ("companies", "segments", "relations", "attributes"):
            for set_name, elements in getattr(self, kind):
                for element in elements:
                    is_id = isinstance(element, str)
                    cells = (
                        {"id": element, "name": self.names.get(element)} if is_id else _flatten_model(element)
                    )
                    if "value" in cells:  # A column holds one type.
                        cells["value"] = str(cells["value"])
                    rows.append({"kind": kind, "set": set_name, **cells})
        return rows + [{"kind": "successors", **_flatten_model(group)} for group in self.successors]


class Changes(ChangesAnswer, Tabular):
    """The response of `changes`."""

    def rows(self) -> list[Row]:
        return [_flatten_model(event) | {"currency": self.currency} for event in self.events]


class Plan(PlanAnswer, Tabular):
    """The response of `plan`."""

    def rows(self) -> list[Row]:
        """Return the steps, then a row for each unmet goal."""
        rows: list[Row] = [
            {"step": index, **_flatten_model(step), "currency": self.currency}
            for index, step in enumerate(self.steps)
        ]
        return rows + [
            {"action": "unmet", "goals": str(goal.goal), "text": goal.text} for goal in self.unmet_reasons
        ]


class Valued(ValuationAnswer, Tabular):
    """The response of `valuation`."""

    def rows(self) -> list[Row]:
        """Return the comps table. A multiple excluded from the statistics is null, and `notes` says why."""
        rows = []
        for peer in self.comparables:
            row: Row = {"id": peer.id, "name": peer.name}
            row |= peer.model_dump(exclude={"multiples", "flags", "reasons"})
            notes = list(peer.flags)
            for name, multiple in peer.multiples.items():
                if name != "value":
                    row[name] = multiple.value if multiple.status == "used" else None
                if multiple.reason:
                    notes.append(f"{name}: {multiple.reason}")
            rows.append(row | {"currency": self.currency, "notes": "; ".join(notes) or None})
        return rows

    def summary(self) -> Row:
        """Return the estimate as one row."""
        return {
            "id": self.company.id,
            "name": self.company.name,
            "currency": self.currency,
            "equity_value": self.equity_value.estimate,
            "low": self.equity_value.low,
            "high": self.equity_value.high,
            "enterprise_value": self.enterprise_value.estimate if self.enterprise_value else None,
            "basis": self.basis,
            "as_of": self.as_of,
        }


type QueryResponse = (
    Similar
    | Competitors
    | Ranked
    | Valued
    | Screened
    | Matched
    | Segmented
    | Buyers
    | Targets
    | Gaps
    | Changes
    | Plan
    | Scenario
)

RESPONSE_MODELS: frozendict[str, type[QueryResponse]] = frozendict(
    similar=Similar,
    competitors=Competitors,
    rank=Ranked,
    valuation=Valued,
    screen=Screened,
    match=Matched,
    segments=Segmented,
    buyers=Buyers,
    targets=Targets,
    gaps=Gaps,
    changes=Changes,
    plan=Plan,
    scenario=Scenario,
)


def list_subjects(response: QueryResponse) -> list[Headline]:
    """Return the companies that the request's seeds or `company` resolved to."""
    fields = vars(response)
    return fields.get("seeds") or ([fields["company"]] if "company" in fields else [])


@dataclass(frozen=True)
class BatchResult(Tabular):
    """The outcome of one request in a batch. Exactly one of `answer` and `error` is set."""

    index: int
    id: str | None
    answer: QueryResponse | None
    error: ApiError | None

    def to_dict(self) -> dict[str, object]:
        """Return the result in the format of a `/batch` response line."""
        body = self.error.problem if self.error else self.answer
        assert body is not None
        return {
            "index": self.index,
            "id": self.id,
            "status": self.error.status if self.error else 200,
            "body": body.model_dump(exclude_unset=True),
        }

    def rows(self) -> list[Row]:
        """Return the results, or a valuation's summary. A failed or empty request still gets one row."""
        key_columns: Row = {"request": self.id or str(self.index)}
        if self.answer is None:
            return [key_columns | {"error": str(self.error)}]
        if isinstance(self.answer, Valued):
            rows = [self.answer.summary()]
        else:
            if subjects := list_subjects(self.answer):
                key_columns["company_id"] = subjects[0].id
            rows = self.answer.rows()
        if isinstance(self.answer, Ranked):
            rows += [{"name": entry.candidate, "error": entry.reason} for entry in self.answer.unresolved]
        rows = [key_columns | row for row in rows] or [key_columns]
        if self.answer.warnings:
            rows[0]["warnings"] = " ".join(self.answer.warnings)
        return rows
