"""The least of HTTP/1.1 that reads a reply."""

import re

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_LAST_CHUNK = b"0\r\n\r\n"


def cut_reply(received: bytes) -> tuple[int, bytes] | None:
    """The status and the body, once all of them has arrived."""
    head, found, rest = received.partition(b"\r\n\r\n")
    if not found:
        return None
    if length := _LENGTH.search(head):
        body = rest if len(rest) == int(length[1]) else None
    else:
        body = _unchunked(rest) if rest.endswith(_LAST_CHUNK) else None
    return None if body is None else (int(head[9:12]), body)


def _unchunked(chunks: bytes) -> bytes | None:
    parts, at = list[bytes](), 0
    while (start := chunks.find(b"\r\n", at) + 2) > 1:
        size = int(chunks[at:start], 16)
        if not size:
            return b"".join(parts)
        parts.append(chunks[start : start + size])
        at = start + size + 2
    return None
