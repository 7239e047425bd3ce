"""What a failed request means: for that request alone, or for every one after it."""

import re
from collections.abc import Iterator

from whichfacts.models.journal import JournalFull
from whichfacts.models.secrets import redact

RATE_LIMITED = 429

# Gemini reports a bad key as a 400, and Anthropic an empty account.
_ABOUT_THE_ACCOUNT = re.compile(r"api[ _-]?key|credit balance|billing|quota", re.IGNORECASE)


class RequestFailed(RuntimeError):
    """A solver's request obtained no reply."""

    def __repr__(self) -> str:
        return str(self)  # a log keeps an error as its repr


class Halted(RequestFailed):
    """No further request can succeed, or no further reply can be kept."""


def is_fatal(error: Exception, *, answered_before: bool) -> bool:
    """Whether `error` concerns the set-up or the account rather than this one request."""
    status = http_status(error)
    if isinstance(error, JournalFull | Halted) or is_unreachable(error):
        return True
    if status in (401, 402, RATE_LIMITED) or _ABOUT_THE_ACCOUNT.search(error_summary(error)):
        return True
    about_the_request = status not in (None, 403, 404)
    return not (answered_before or about_the_request or _is_timeout(error))


def is_unreachable(error: Exception) -> bool:
    """Whether no connection could be made."""
    # By name, because each provider's HTTP library has classes of its own.
    names = {"APIConnectionError", "ConnectError", "ClientConnectorError"}
    return any(type(cause).__name__ in names for cause in _causes(error))


def is_transient(error: Exception) -> bool:
    """Whether the same request may well succeed a little later."""
    status = http_status(error) or 0
    return _is_timeout(error) or status in (408, RATE_LIMITED) or status >= 500


def _is_timeout(error: Exception) -> bool:
    return any("Timeout" in type(cause).__name__ for cause in _causes(error))


def http_status(error: Exception) -> int | None:
    """The HTTP status behind `error`, if there is one."""
    codes = (getattr(c, name, None) for c in _causes(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int)), None)


def error_summary(error: Exception) -> str:
    """The provider's own words, without Inspect's wrapping, which quotes the whole request."""
    wrappers = ("RetryError", "ModelGenerateError")
    cause = next((c for c in _causes(error) if type(c).__name__ not in wrappers), error)
    words = redact(" ".join(str(cause).split()))[:500] or type(cause).__name__
    return f"a rate limit or quota holds: {words}" if http_status(error) == RATE_LIMITED else words


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
