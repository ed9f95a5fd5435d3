"""The gallery's key file, and AES-256-GCM under it."""

import hmac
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


def default_key_path() -> Path:
    return user_config_path("palm-edge") / "gallery.key"


class Key:
    """Each `label` has a cipher key of its own, so a blob opens only in the place it was sealed for."""

    def __init__(self, path: str | Path | None = None, *, create: bool = False) -> None:
        if not isinstance(path, str | PathLike | None):
            raise PalmEdgeError(f"a key file is given as a path, not {type(path).__name__}")
        self.path = Path(path or default_key_path()).expanduser()
        if create and not self.path.exists():
            with suppress(FileExistsError), draft_of(self.path, overwrite=False) as draft:
                draft.write_text(secrets.token_hex(32) + "\n")
        self._secret = _read_secret(self.path)
        self.fingerprint = self._derive("fingerprint")[:8].hex()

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

    def tag(self, name: str) -> str:
        """Recognises a name again, but does not tell it."""
        return self._derive(f"name {name}")[:8].hex()

    def _derive(self, label: str) -> bytes:
        return hmac.digest(self._secret, label.encode(), "sha256")


def _read_secret(path: Path) -> bytes:
    if not path.is_file():
        raise PalmEdgeError(
            f"there is no key file at {path}; copy the gallery's key there, or pass --key-file"
        )
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(256).strip()
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise PalmEdgeError(f"{path} is not a gallery key (64 hex digits); pass the right one as --key-file")
    if path.stat().st_mode & 0o077:
        raise PalmEdgeError(f"other users can reach the key file; run `chmod 600 {path}`")
    return bytes.fromhex(text)
