"""Request and response models for a workspace's private data, its quotas and its audit log."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from peerscope_client.schemas.base import Identifier, RequestModel


class Usage(BaseModel):
    companies: int = Field(description="Private rows of companies, including those over a shared company.")
    links: int = Field(description="Private relations and affiliations.")
    linked_companies: int = Field(description="Companies that have a private link and no private row.")
    bytes: int = Field(description="The size of all private rows as JSON, plus 100 bytes for each.")


class WorkspaceAnswer(BaseModel):
    workspace: str = Field(description="The name of your key's workspace.")
    usage: Usage = Field(description="What it holds.")
    quotas: Usage = Field(description="The most that it may hold.")


class PrivateCompaniesQuery(RequestModel):
    k: int = Field(100, ge=1, le=10_000, description="The maximum number of rows.")
    cursor: Identifier | None = Field(None, description="The previous page's `next_cursor`.")


class PrivateRow(BaseModel):
    """The columns and attributes that the workspace wrote, without any shared value."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(description="Unique in the workspace.")


class PrivateCompaniesAnswer(BaseModel):
    results: list[PrivateRow] = Field(description="Sorted by id.")
    total: int = Field(description="The number of private rows on all pages.")
    next_cursor: str | None = Field(description="Null on the last page.")


class ImportAnswer(BaseModel):
    report: list[str] = Field(description="How each column was read, and what changed.")


class AuditQuery(RequestModel):
    k: int = Field(100, ge=1, le=1_000, description="The maximum number of entries.")
    before: int | None = Field(
        None, ge=1, le=2**53, description="Only the entries whose `number` is lower, for the next page."
    )


class AuditEntry(BaseModel):
    number: int = Field(description="The workspace's entries are numbered from 1.")
    time: str = Field(description="UTC, in ISO 8601.")
    key_id: str | None = Field(description="Null for a request without a key, or a command on the server.")
    key_name: str | None = Field(description="The key's name.")
    action: Literal["write", "delete", "import", "export", "erase"] = Field(description="What it did.")
    private: bool = Field(description="Whether it concerns private data rather than shared data.")
    table: str | None = Field(description="Null for an import, an export or an erasure.")
    source: str | None = Field(description="The source of an import.")
    ids: list[str] = Field(description="The first 1,000 ids of the companies or lists concerned.")
    id_count: int = Field(description="The number of such ids.")


class AuditAnswer(BaseModel):
    results: list[AuditEntry] = Field(description="Newest first.")
