"""Who can reach the page: its socket, its TLS and its tokens."""

import hmac
import ipaddress
import re
import secrets
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from ...engines.errors import PalmEdgeError
from ..secret_files import load_identity, read_secret

MIN_TOKEN_LENGTH = 24
MAX_CONNECTIONS = 64


def new_token() -> str:
    return secrets.token_urlsafe(32)


def default_token_path() -> Path:
    return user_config_path("palm-edge") / "web.token"


def read_token(path: Path) -> str:
    token = read_secret(path, new=new_token())
    if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[A-Za-z0-9._~+/=-]+", token):
        raise PalmEdgeError(
            f"{path} must hold {MIN_TOKEN_LENGTH} or more random letters and digits; delete it for a new one"
        )
    return token


class Access:
    """The operator's token allows everything; the others, only monitoring or only recognising uploads."""

    def __init__(
        self,
        address: str,
        token: str,
        monitor_token: str | None = None,
        cert: Path | None = None,
        key: Path | None = None,
        recognize_token: str | None = None,
    ) -> None:
        if token == monitor_token:
            raise PalmEdgeError("the monitor's token is the operator's too; give it a file of its own")
        if recognize_token and recognize_token in (token, monitor_token):
            raise PalmEdgeError(
                "the token that can only recognise is another's too; give it a file of its own"
            )
        if key and not cert:
            raise PalmEdgeError("--web-key needs its certificate; add --web-cert")
        self.token, self._monitor_token, self._recognize_token = token, monitor_token, recognize_token
        self.tls = None
        if cert:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            load_identity(self.tls, cert, key)
        self.socket = listen(address, encrypted=bool(cert))
        host, port = self.socket.getsockname()[:2]
        if ipaddress.ip_address(host).is_unspecified:
            host = socket.gethostname()
        self.url = f"{'https' if cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"

    def close(self) -> None:
        self.socket.close()

    def admits(self, authorization: str, monitoring: bool = False, recognizing: bool = False) -> bool:
        scheme, _, offered = authorization.partition(" ")
        if scheme.lower() != "bearer" or not offered.isascii():
            return False
        tokens = self.token, monitoring and self._monitor_token, recognizing and self._recognize_token
        return any(token and hmac.compare_digest(token, offered) for token in tokens)


class Listener(socket.socket):
    """Past the limit the oldest connection gives way, so idle ones cannot use up the door's file handles."""

    _accepted: tuple[socket.socket, ...] = ()

    def accept(self) -> tuple[socket.socket, Any]:
        connection, peer = super().accept()
        still_open = (*(other for other in self._accepted if other.fileno() >= 0), connection)
        if len(still_open) > MAX_CONNECTIONS:
            with suppress(OSError):
                still_open[0].shutdown(socket.SHUT_RDWR)
        self._accepted = still_open[-MAX_CONNECTIONS:]
        return connection, peer


def listen(address: str, encrypted: bool) -> socket.socket:
    parts = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]:|([\w.-]+):)?([0-9]{1,5})", address.strip())
    if not parts or int(parts[3]) > 65535:
        raise PalmEdgeError(f"{address!r} is no address; write --web-address as 8080 or 0.0.0.0:8443")
    try:
        host = parts[1] or parts[2] or "127.0.0.1"
        family, *_, place = socket.getaddrinfo(host, int(parts[3]), type=socket.SOCK_STREAM)[0]
        if not (encrypted or ipaddress.ip_address(place[0]).is_loopback):
            raise PalmEdgeError(
                f"on {address} the page must be encrypted; add --web-cert and --web-key, "
                "or leave it on 127.0.0.1 and use an SSH tunnel"
            )
        return Listener(fileno=socket.create_server(place, family=family).detach())
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "no such host").partition(" (")[0]
        raise PalmEdgeError(f"cannot listen on {address} ({cause}); choose another --web-address") from None
