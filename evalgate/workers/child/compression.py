"""Decompresses a response as far as it was read. An SDK stops at a stream's last event, before the trailer."""

from __future__ import annotations

import sys
import zlib
from contextlib import suppress


def decompressed(body: bytes, content_encoding: str) -> bytes:
    """A body that cannot be decompressed is left as it is, and evalgate then finds it unreadable."""
    with suppress(Exception):  # each library has its own errors
        for encoding in reversed(content_encoding.lower().split(",")):
            body = _undo(encoding.strip(), body)
    return body


def _undo(encoding: str, body: bytes) -> bytes:
    if encoding in ("gzip", "x-gzip", "deflate"):
        try:
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body)
        except zlib.error:  # some servers send `deflate` without its header
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(body)
    # A client asks for these only if it has loaded a library for them.
    loaded = sys.modules.get
    if encoding == "br" and (brotli := loaded("brotli") or loaded("brotlicffi")):
        return bytes(brotli.Decompressor().process(body))
    if encoding == "zstd" and (zstd := loaded("compression.zstd") or loaded("backports.zstd")):
        return bytes(zstd.ZstdDecompressor().decompress(body))
    if encoding == "zstd" and (zstandard := loaded("zstandard")):
        return bytes(zstandard.ZstdDecompressor().decompressobj().decompress(body))
    return body
