"""Errors that a user can correct. Each has a message and a remedy."""


class PeerscopeError(Exception):
    """Base class. `field` names the request field at fault, and `details` adds members to the response."""

    def __init__(
        self, message: str, *, remedy: str = "", field: str | None = None, **details: object
    ) -> None:
        super().__init__(f"{message} {remedy}".strip())
        self.message = message
        self.remedy = remedy
        self.field = field
        self.details = details


class InvalidInputError(PeerscopeError):
    """A file, setting or request holds an invalid value."""


class NotFoundError(PeerscopeError):
    """The requested item does not exist. `details["suggestions"]` may list close matches."""


class AmbiguousNameError(PeerscopeError):
    """A name matches several companies, listed in `details["matches"]`."""


class InsufficientDataError(PeerscopeError):
    """The data cannot support an answer. The remedy states what is missing."""


class UnavailableError(PeerscopeError):
    """A component is down or overloaded. A retry may succeed."""


class BadSnapshotError(PeerscopeError):
    """A snapshot is corrupt, or has a format that this version cannot read."""


class OutdatedSnapshotError(BadSnapshotError):
    """A snapshot has an older format. Rebuilding it from the store resolves the error."""
