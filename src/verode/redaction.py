"""Keep credentials out of logs, tags and error messages.

Addresses are not parsed as URLs: a password that is not percent-encoded moves a parser's field boundaries.
"""

import os
import re
from collections.abc import Iterator
from urllib.error import HTTPError
from urllib.parse import unquote

MASK = "***"
_SCHEME = r"[A-Za-z][\w+.\-]*://"
# A host, a numeric port and a path; or git's host:path.git.
_LOCATION = re.compile(
    r"(?P<location>(?:\[[\da-fA-F:.]+\]|[\w.\-]*)(?::\d+|:[\w.\-/~]+\.git)?(?:/[\w.\-/~%+: ]*)?)(?:[?#;].*)?",
    re.DOTALL,
)
# A local path, or git's SSH form.
_WITHOUT_CREDENTIALS = re.compile(r"(?:(?:sqlite|file):///|[/~]|\.\.?/)[^?]*|[^:@=]*|git@[\w.\-]+:[\w.\-/~]+")
_SECRET_ASSIGNMENT = re.compile(r"(?i)(password|passwd|pwd|token|secret|api_?key)(=|%3D).*")
_SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
# A shorter fragment of a secret is masked only where it is a whole word.
_MIN_SUBSTRING_LENGTH = 4


def redact_address(address: str) -> str:
    """The scheme, host, port and path. Only the scheme, if those may be part of a credential."""
    if _WITHOUT_CREDENTIALS.fullmatch(address):
        return address
    prefix = re.match(_SCHEME, address)
    scheme = prefix[0] if prefix else ""
    login, _, remainder = address.removeprefix(scheme).rpartition("@")
    parts = _LOCATION.fullmatch(remainder)
    # After "?name=", the last "@" may be inside a parameter's value.
    if parts is None or re.search(r"[?#;].*=", login, re.DOTALL):
        return scheme + MASK
    return scheme + parts["location"]


def redact_text(text: str, address: str = "") -> str:
    """Mask the credentials of any URL in `text`, secret assignments, and fragments of `address`'s secrets."""
    # A password may contain spaces, so a URL with a login or a query extends to the end of its line.
    text = re.sub(rf"{_SCHEME}(?:.*@|\S*[?#;]\S*=).*", lambda match: redact_address(match[0]), text)
    text = _SECRET_ASSIGNMENT.sub(rf"\1={MASK}", text)
    for fragment in sorted(_find_secret_fragments(address), key=len, reverse=True):
        pattern = fragment if len(fragment) >= _MIN_SUBSTRING_LENGTH else rf"\b{fragment}\b"
        text = re.sub(pattern, MASK, text, flags=re.IGNORECASE)
    return text


def describe_error(error: BaseException, address: str) -> str:
    """One line on a failure to use `address`.

    Drivers quote addresses split, re-encoded or truncated. So if `address` may hold credentials, no text of
    the exception is used: only its type, and any error number, HTTP status or missing module.
    """
    if redact_address(address) == address:
        return redact_text(str(error)).partition("\n")[0][:300] or type(error).__name__
    details = ", ".join(dict.fromkeys([type(error).__name__, *_find_safe_details(error)]))
    return f"{details} (the message is withheld, because the address may contain credentials)"


def _find_secret_fragments(address: str) -> set[str]:
    """The alphanumeric runs of MLflow's secret variables and of what redact_address omits."""

    def split_words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", f"{text} {unquote(text)} {unquote(unquote(text))}"))

    variables = " ".join(os.environ.get(name, "") for name in _SECRET_VARIABLES)
    return (split_words(address) - split_words(redact_address(address))) | split_words(variables)


def _find_safe_details(error: BaseException | None) -> Iterator[str]:
    while error is not None:
        if isinstance(error, HTTPError):
            yield f"HTTP status {error.code}"
        elif isinstance(error, ModuleNotFoundError):
            yield f"no module named {error.name}"
        elif isinstance(error, OSError) and isinstance(error.errno, int) and error.errno > 0:
            yield os.strerror(error.errno)
        error = error.__context__
