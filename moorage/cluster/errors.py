"""How a call to the API server fails."""

from moorage.errors import MoorageError


class ApiError(MoorageError):
    """The API server's answer, or the lack of one (status 0)."""

    def __init__(self, status: int, message: str, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def outcome_unknown(self) -> bool:
        """Whether a write that failed this way may have been stored all the same."""
        return self.status == 0 or self.status >= 500


class NotFound(ApiError):
    """The object, or its whole kind, does not exist."""


class Conflict(ApiError):
    """The object exists already, or changed since it was read."""


class NotLeader(MoorageError):
    """A write was not sent, because this replica can no longer be sure that it leads."""


def error_for(status: int, message: str, *, retry_after: float = 0) -> ApiError:
    error = {404: NotFound, 409: Conflict}.get(status, ApiError)
    return error(status, message, retry_after=retry_after)
