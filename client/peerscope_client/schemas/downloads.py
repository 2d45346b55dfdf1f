"""The base class of the requests whose response can be downloaded as a table."""

from typing import Literal

from pydantic import Field

from peerscope_client.schemas.base import RequestModel


class DownloadableRequest(RequestModel):
    format: Literal["json", "xlsx", "csv"] = Field(
        "json", description="`xlsx` and `csv` return the results as a table."
    )
