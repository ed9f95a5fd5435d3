"""Reads one upload into memory. Nothing of it is written to disk."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError

from ....engines.errors import PalmEdgeError
from ...enrolment.photos import MAX_PHOTOS
from .limits import MB, RefusedError

WINDOW_S = 3.0
MIN_BYTES_PER_WINDOW = 30_000
MAX_WINDOWS = 40
MAX_PARTS = 3 * MAX_PHOTOS
CHUNK_BYTES = 2**18


class Upload:
    """The parts of a form, by name."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = known
        self._parts: dict[str, list[bytes]] = defaultdict(list)

    def add(self, name: str | None, content: bytes) -> None:
        if name is None or name not in self._known:
            raise PalmEdgeError(f"the request has the part {name!r:.40}; use only {', '.join(self._known)}")
        if sum(map(len, self._parts.values())) == MAX_PARTS:
            raise RefusedError(413, f"a request may have {MAX_PARTS} parts; send fewer photos")
        self._parts[name].append(content)

    def files(self, name: str) -> list[bytes]:
        return self._parts[name]

    def optional(self, name: str) -> bytes | None:
        if len(self._parts[name]) > 1:
            raise PalmEdgeError(f"the request has more than one {name}; send one")
        return next(iter(self._parts[name]), None)

    def required(self, name: str) -> bytes:
        if (content := self.optional(name)) is None:
            raise PalmEdgeError(f"the request has no {name}; add that part")
        return content

    def text(self, name: str) -> str:
        return decoded(name, self.required(name))

    def texts(self, name: str) -> list[str]:
        return [decoded(name, content) for content in self._parts[name]]

    def flag(self, name: str) -> bool:
        if (content := self.optional(name)) not in (None, b"true", b"false", b"True", b"False"):
            raise PalmEdgeError(f"the request's {name} must be true or false")
        return content in (b"true", b"True")


def decoded(name: str, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise PalmEdgeError(f"the request's {name} is not UTF-8 text; send it as that") from None


def declared_size(request: web.Request, max_bytes: int) -> int:
    """The HTTP parser holds a body to its stated length, so an oversized one is refused before it is read."""
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise RefusedError(415, "an upload may not be compressed; send the photo as it is")
    if request.content_length is None:
        raise RefusedError(411, "an upload must state its length; send a Content-Length header")
    if request.content_length > max_bytes:
        raise RefusedError(413, f"this upload may have {max_bytes // MB} MB; send fewer or smaller photos")
    return request.content_length


async def receive(request: web.Request, known: Collection[str]) -> Upload:
    """A body that is no form is the `photo`, and the query then gives the other parts."""
    reading, arrived = asyncio.ensure_future(_read(request, Upload(known))), 0
    try:
        for _ in range(MAX_WINDOWS):
            await asyncio.wait([reading], timeout=WINDOW_S)
            if reading.done():
                return reading.result()
            if request.content.total_bytes - arrived < MIN_BYTES_PER_WINDOW:
                break
            arrived = request.content.total_bytes
        raise RefusedError(
            408, "the upload stalled or is too slow; send a smaller photo, or use a faster link"
        )
    # aiohttp checks a form's ending with `assert`.
    except (AssertionError, HttpProcessingError, RuntimeError, ValueError, web.RequestPayloadError):
        raise PalmEdgeError("the form is malformed or cut short; send it again") from None
    finally:
        reading.cancel()


async def _read(request: web.Request, upload: Upload) -> Upload:
    for name, text in request.query.items():
        upload.add(name, text.encode(errors="surrogateescape"))
    if request.content_type != "multipart/form-data":
        upload.add("photo", await request.content.read())
        return upload
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader):
            raise PalmEdgeError("the form has a form inside it; send each photo as a part of its own")
        chunks = []
        while not part.at_eof():
            chunks.append(await part.read_chunk(CHUNK_BYTES))
        upload.add(part.name, b"".join(chunks))
    return upload
