"""areaDetector's codecs, made into the encodings of the native protocol."""

import struct
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ..frames import DTYPES, as_frame

Bytes = NDArray[np.uint8]
#: The header of an HDF5 chunk of the filters 32004 and 32008: the decoded bytes in all, and in a block.
CHUNK_HEADER = struct.Struct(">QI")
BLOCK_LENGTH = struct.Struct(">I")
BITSHUFFLE_BLOCK_BYTES = 8192
MOST_DECODED_PIXELS = 2**26


def _has_header(stream: Bytes, size: int) -> bool:
    """No stream without one can start with these bytes: its first block would be empty, or invalid."""
    return len(stream) >= CHUNK_HEADER.size and CHUNK_HEADER.unpack_from(stream.data)[0] == size


def _behind(header: bytes, stream: Bytes) -> Bytes:
    return np.concatenate([np.frombuffer(header, np.uint8), stream])


def _decode_bslz4(chunk: Bytes, pixels: NDArray[Any]) -> Any:
    """Only pixels of 64 bits come here, since the daemon decodes the others."""
    block_bytes = CHUNK_HEADER.unpack_from(chunk.data)[1] or BITSHUFFLE_BLOCK_BYTES
    if block_bytes % (8 * pixels.itemsize):
        raise ValueError(f"its blocks of {block_bytes} bytes hold no multiple of 8 pixels")
    coded = pixels.nbytes - pixels.nbytes % (8 * pixels.itemsize)
    blocks: list[Any] = []
    at = CHUNK_HEADER.size
    for start in range(0, coded, block_bytes):
        (length,) = BLOCK_LENGTH.unpack_from(chunk.data, at)
        at += BLOCK_LENGTH.size + length
        planes = imagecodecs.lz4_decode(chunk[at - length : at].data, out=min(block_bytes, coded - start))
        if len(planes) != min(block_bytes, coded - start):
            raise ValueError(f"block {len(blocks)} is too short")
        count = len(planes) // pixels.itemsize
        blocks.append(imagecodecs.bitshuffle_decode(planes, itemsize=pixels.itemsize, blocksize=count))
    return b"".join([*blocks, chunk[at:].data])


def _decode_blosc(stream: Bytes, pixels: NDArray[Any]) -> Any:
    # The library trusts the length in the stream's header.
    if struct.unpack_from("<I", stream.data, 12)[0] > len(stream):
        raise ValueError("it is truncated")
    return imagecodecs.blosc_decode(stream.data, numthreads=1, out=pixels.nbytes)


def _decode_jpeg(stream: Bytes, pixels: NDArray[Any]) -> Any:
    # The library would make up the rest of the image.
    if stream[-2:].tobytes() != b"\xff\xd9":
        raise ValueError("it is truncated")
    # areaDetector compresses signed bytes as if they were unsigned.
    return imagecodecs.jpeg8_decode(stream.data, out=pixels.view(f"u{pixels.itemsize}"))


#: Each takes a stream and an array like the frame, and gives the frame's bytes.
_DECODERS: dict[str, Callable[[Bytes, NDArray[Any]], Any]] = {
    "blosc": _decode_blosc,
    "bslz4": _decode_bslz4,
    "jpeg": _decode_jpeg,
    "lz4": lambda stream, pixels: imagecodecs.lz4_decode(stream.data, out=pixels.nbytes),
    "lz4hdf5": lambda stream, pixels: imagecodecs.lz4h5_decode(stream.data, out=pixels.nbytes),
    "zlib": lambda stream, pixels: imagecodecs.zlib_decode(stream.data, out=pixels.nbytes),
}


def _decoded(codec: str, stream: Bytes, shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
    if shape[0] * shape[1] > MOST_DECODED_PIXELS:
        raise ValueError(f"the bridge decodes frames of up to {MOST_DECODED_PIXELS} pixels, not {shape}")
    try:
        return np.frombuffer(_DECODERS[codec](stream, np.empty(shape, dtype)), dtype).reshape(shape)
    except (RuntimeError, ValueError, struct.error) as error:
        raise ValueError(f"the {codec} stream cannot be decoded: {error}") from None


def check_codec(codec: str) -> None:
    if codec not in _DECODERS:
        raise ValueError(f"the codec {codec[:100]!r} is none of {', '.join(_DECODERS)}")


def for_daemon(
    codec: str, stream: Bytes, shape: tuple[int, int], dtype: np.dtype[Any]
) -> tuple[str, np.dtype[Any], NDArray[Any]]:
    """Gives the encoding, the pixels' type and the bytes to send. Raises ValueError for a bad stream.

    What the daemon can decode is not decoded here; at most it gets the header of an HDF5 chunk.
    """
    size = shape[0] * shape[1] * dtype.itemsize
    if codec == "bslz4" and not _has_header(stream, size):
        stream = _behind(CHUNK_HEADER.pack(size, BITSHUFFLE_BLOCK_BYTES), stream)
    elif codec == "lz4" and _has_header(stream, size):
        codec = "lz4hdf5"  # pvaPy sends the chunks of files under areaDetector's name for a bare block.

    if dtype.name in DTYPES:
        if codec == "bslz4":
            return "bslz4", dtype, stream
        if codec == "lz4hdf5":
            return "lz4", dtype, stream
        # In a chunk, a block that is as long as its pixels means that they are not compressed.
        if codec == "lz4" and len(stream) != size:
            return (
                "lz4",
                dtype,
                _behind(CHUNK_HEADER.pack(size, size) + BLOCK_LENGTH.pack(len(stream)), stream),
            )
    pixels = as_frame(_decoded(codec, stream, shape, dtype))
    return "raw", pixels.dtype, pixels
