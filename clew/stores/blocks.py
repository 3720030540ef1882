"""Many rows as one compressed value. SQLite's cost is by the row and by the encrypted byte."""

import struct

import pyarrow as pa

_ZSTD = pa.Codec("zstd", compression_level=1)
_SIZE = struct.Struct("<Q")


def compressed(content: bytes | pa.Buffer) -> bytes:
    block: bytes = _ZSTD.compress(content, asbytes=True)
    return _SIZE.pack(len(content)) + block


def expanded(block: bytes) -> bytes:
    content: bytes = _ZSTD.decompress(block[_SIZE.size :], *_SIZE.unpack_from(block), asbytes=True)
    return content
