"""Tokens, passwords and TLS keys. They come from files, since other users can see a command line."""

import logging
import ssl
from contextlib import suppress
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..engines.files import draft_of

MAX_LENGTH = 1024

log = logging.getLogger(__name__)


def read_secret(path: Path, new: str | None = None) -> str:
    """The file's one line. With `new`, a missing file is made, for its owner alone."""
    try:
        if new and not path.exists():
            with suppress(FileExistsError), draft_of(path, overwrite=False) as draft:
                draft.write_text(new + "\n")
            log.info("made a new secret in %s", path)
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(2 * MAX_LENGTH).strip()
    except OSError as error:
        raise PalmEdgeError(f"{path} cannot be used ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise PalmEdgeError(f"{path} is not UTF-8 text; save it as that") from None
    if not (0 < len(secret) <= MAX_LENGTH and secret.isprintable()):
        raise PalmEdgeError(
            f"{path} must hold one line of up to {MAX_LENGTH} characters; is it the right file?"
        )
    if path.stat().st_mode & 0o007:
        raise PalmEdgeError(f"other users can reach the secret; run `chmod 600 {path}`")
    return secret


def load_identity(context: ssl.SSLContext, cert: Path, key: Path | None = None) -> None:
    try:
        context.load_cert_chain(cert, key, password="")  # Never a prompt, which would hang a service.
    except OSError as error:
        raise PalmEdgeError(
            f"{cert} and its key cannot be used ({error.strerror}); both must be PEM, with no passphrase"
        ) from None
