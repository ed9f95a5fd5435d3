"""The gallery's key file, and AES-256-GCM under it."""

import copy
import hmac
import os
import re
import secrets
from contextlib import suppress
from os import PathLike
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from platformdirs import user_config_path

from ...engines.errors import PalmEdgeError
from ...engines.files import draft_of

NONCE_BYTES = 12
MAX_FILE_BYTES = 65_000


def default_key_path() -> Path:
    return user_config_path("palm-edge") / "gallery.key"


class Key:
    """One key of a key file. Its first line is the newest key, and the others are those from before a rekey.

    Each `label` has a cipher key of its own, so a blob opens only in the place it was sealed for.
    """

    def __init__(self, path: str | Path | None = None, *, create: bool = False) -> None:
        if not isinstance(path, str | PathLike | None):
            raise PalmEdgeError(f"a key file is given as a path, not {type(path).__name__}")
        self.path = Path(path or default_key_path()).expanduser()
        if create and not self.path.exists():
            with suppress(FileExistsError), draft_of(self.path, overwrite=False) as draft:
                draft.write_text(secrets.token_hex(32) + "\n")
        self._secrets = _read_secrets(self.path)
        self._secret = self._secrets[0]

    @property
    def fingerprint(self) -> str:
        return self._derive("fingerprint")[:8].hex()

    def select(self, fingerprint: str) -> "Key":
        """The file's key with this fingerprint, which may have been added since; else this one."""
        if fingerprint not in (self._with(secret).fingerprint for secret in self._secrets):
            with suppress(PalmEdgeError, OSError):
                self._secrets[:0] = [new for new in _read_secrets(self.path) if new not in self._secrets]
        return next((key for key in map(self._with, self._secrets) if key.fingerprint == fingerprint), self)

    def rotate(self) -> "Key":
        """Add a new key to the file. The old ones stay, so whatever was sealed under them still opens."""
        path, new = self.path.resolve(), secrets.token_bytes(32)
        owner = path.stat()
        with draft_of(path) as draft:
            draft.write_text("".join(f"{secret.hex()}\n" for secret in (new, *_read_secrets(path))))
            if draft.stat().st_uid != owner.st_uid:
                os.chown(draft, owner.st_uid, owner.st_gid)
        self._secrets.insert(0, new)
        return self._with(new)

    def seal(self, label: str, plain: bytes) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + AESGCM(self._derive(label)).encrypt(nonce, plain, None)

    def unseal(self, label: str, sealed: bytes | None) -> bytes | None:
        """None unless `sealed` is exactly what `seal` made for this label."""
        if sealed is None or len(sealed) < NONCE_BYTES:
            return None
        try:
            return AESGCM(self._derive(label)).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)
        except InvalidTag:
            return None

    def unseal_with_any(self, label: str, sealed: bytes | None) -> bytes | None:
        """For the audit log, whose older entries stay under the key of their time."""
        attempts = (self._with(secret).unseal(label, sealed) for secret in self._secrets)
        return self.unseal(label, sealed) or next(filter(None, attempts), None)

    def tag(self, name: str) -> str:
        """Recognises a name again, but does not tell it. It is under the oldest key, so a rekey keeps it."""
        return hmac.digest(self._secrets[-1], f"name {name}".encode(), "sha256")[:8].hex()

    def _with(self, secret: bytes) -> "Key":
        other = copy.copy(self)
        other._secret = secret
        return other

    def _derive(self, label: str) -> bytes:
        return hmac.digest(self._secret, label.encode(), "sha256")


def _read_secrets(path: Path) -> list[bytes]:
    if not path.is_file():
        raise PalmEdgeError(
            f"there is no key file at {path}; copy the gallery's key there, or pass --key-file"
        )
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(MAX_FILE_BYTES).split()
    if not lines or not all(re.fullmatch("[0-9a-fA-F]{64}", line) for line in lines):
        raise PalmEdgeError(f"{path} is not a gallery key (64 hex digits); pass the right one as --key-file")
    if path.stat().st_mode & 0o077:
        raise PalmEdgeError(f"other users can reach the key file; run `chmod 600 {path}`")
    return list(map(bytes.fromhex, lines))
