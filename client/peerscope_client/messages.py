"""What the operations share: argument types, and the conversion of arguments and responses."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from peerscope_client.errors import ClientError
from peerscope_client.retries import Operation, Request

# An id, domain, name or ticker, or the columns of a company that is not stored.
type Company = str | Mapping[str, object]
# Dicts, or a Polars or pandas data frame.
type Records = Iterable[object]
type Companies = Company | Records


def fetch_model[Model: BaseModel](model: type[Model], http_request: Request) -> Operation[Model]:
    return parse_response(model, (yield http_request))


def parse_response[Model: BaseModel](model: type[Model], response: httpx.Response) -> Model:
    try:
        return model.model_validate_json(response.content)
    except ValidationError as error:
        raise ClientError(
            f"The response from {response.url.path} does not match the client's schema. "
            "Check the service URL, and that the client and the service have the same version."
        ) from error


def to_list(items: Companies) -> list[object]:
    """Convert one item, an iterable or a data frame to a list. Iterating a data frame would give columns."""
    if isinstance(items, str | Mapping):
        return [items]
    if hasattr(items, "columns"):
        if hasattr(items, "to_dicts"):  # Polars
            return items.to_dicts()
        if hasattr(items, "to_dict"):  # pandas
            return items.to_dict("records")
    return list(items)


def build_company_path(id: str) -> str:
    # Dots are escaped too, or URL normalization would treat the id ".." as the parent path.
    return f"/companies/{quote(id, safe='').replace('.', '%2E')}"
