"""ODEFormer's checkpoint is a pickle, and loading one runs whatever code it holds.

So a file is loaded only once its user has trusted it, and trust is remembered by the file's SHA-256.
"""

import hashlib
import io
import re
import shlex
import shutil
import urllib.request
import warnings
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from verode.errors import InputError
from verode.files import write_atomically
from verode.redaction import describe_error, redact_address

OFFICIAL_URL = "https://drive.usercontent.google.com/download?id=1L_UZ0qgrBVkRuhg5j3BQoGxlvMk_Pm1W&export=download&confirm=t"
FETCH_COMMAND = "verode backbone fetch odeformer"
INSTALL_COMMAND = "pip install numexpr regex scikit-learn && pip install --no-deps odeformer==0.1.7"
TIMEOUT_SECONDS = 30
# torch.save writes a ZIP archive, and before torch 1.6 a bare pickle.
FILE_SIGNATURES = (b"PK", b"\x80\x02")


class Checkpoint(NamedTuple):
    """The `odeformer` package's ModelWrapper, ready to decode on the CPU, and its file's SHA-256."""

    model: Any
    digest: str


def get_cached_checkpoint_path() -> Path:
    return platformdirs.user_cache_path("verode") / "odeformer.pt"


def is_trusted(digest: str) -> bool:
    return _get_trust_marker_path(digest).exists()


def fetch_checkpoint(source: str | None = None, trust: str | None = None) -> str:
    """Put a checkpoint from an address or a path into the cache, unopened, and return its SHA-256.

    Without a source, it is the one that is cached already, or else the official one. It becomes trusted if
    `trust` is its SHA-256. On any error the cache stays as it was.
    """
    target = get_cached_checkpoint_path()
    if source is None and target.exists():
        digest = _verify_digest(target, str(target), trust)
    else:
        label = redact_address(source) if source else OFFICIAL_URL
        try:
            with write_atomically(target) as temporary_path:
                _copy_source(source or OFFICIAL_URL, temporary_path)
                digest = _verify_digest(temporary_path, label, trust)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"Cannot fetch {label}: {describe_error(error, source or '')}. "
                "Try again, or download it by hand and pass --source PATH."
            ) from None  # A traceback would print the cause, which can quote credentials.
    if trust is not None:
        with write_atomically(_get_trust_marker_path(digest)) as temporary_path:
            temporary_path.touch()
    return digest


def load_checkpoint(path: Path) -> Checkpoint:
    """Unpickle the file, or raise InputError if its SHA-256 is not trusted."""
    try:
        content = path.read_bytes()  # once, so that what is unpickled is what was hashed
    except OSError as error:
        raise InputError(
            f"Cannot read the ODEFormer checkpoint {path}: {error.strerror}. "
            f"Run `{FETCH_COMMAND}`, or set odeformer_checkpoint to the file's path."
        ) from error
    digest = hashlib.sha256(content).hexdigest()
    if not is_trusted(digest):
        source = "" if path == get_cached_checkpoint_path() else f" --source {shlex.quote(str(path))}"
        raise InputError(
            f"The checkpoint {path} is not trusted, so it was not loaded: a pickle can run any code. "
            f"If you trust where it came from, run `{FETCH_COMMAND}{source} --trust {digest}`."
        )
    return Checkpoint(_unpickle_model(content, path), digest)


def _unpickle_model(content: bytes, path: Path) -> Any:
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # importing it silences every warning permanently
            from odeformer.model import ModelWrapper
    except ImportError as error:
        raise InputError(f"ODEFormer cannot be imported ({error}). Run `{INSTALL_COMMAND}`.") from error
    message = f"{path} is not an ODEFormer checkpoint"
    try:
        model = torch.load(io.BytesIO(content), map_location="cpu", weights_only=False)
    except Exception as error:
        raise InputError(f"{message}: {error}. Fetch it again.") from error
    if not isinstance(model, ModelWrapper):
        raise InputError(f"{message}: it holds a {type(model).__name__}, not a ModelWrapper.")
    return model.eval()


def _get_trust_marker_path(digest: str) -> Path:
    return platformdirs.user_config_path("verode") / "trusted" / digest


def _copy_source(source: str, target: Path) -> None:
    if not source.startswith(("https://", "http://")):
        shutil.copyfile(Path(source).expanduser(), target)
        return
    if re.match(r"https?://[^/?#]*@", source):  # urllib would look the login up as part of the host name.
        raise InputError(
            f"The address of {redact_address(source)} contains a login, which verode does not send. "
            "Download the file by hand and pass --source PATH."
        )
    with urllib.request.urlopen(source, timeout=TIMEOUT_SECONDS) as response, target.open("wb") as file:
        shutil.copyfileobj(response, file)
        if response.length:
            raise OSError(f"the download ended {response.length:,} bytes short")


def _verify_digest(path: Path, source: str, expected: str | None) -> str:
    with path.open("rb") as file:
        if not file.read(2).startswith(FILE_SIGNATURES):
            raise InputError(
                f"{source} is not a torch checkpoint. Google Drive sends a web page when a file's quota is "
                "exceeded: try later, or download it by hand and pass --source PATH."
            )
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if expected is not None and expected.strip().lower() != digest:
        raise InputError(
            f"The SHA-256 of {source} is {digest}, not {expected}. Nothing was trusted or replaced."
        )
    return digest
