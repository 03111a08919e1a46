"""Pictures for the examples that draw one."""

import struct
import zlib
from pathlib import Path

import numpy as np


def write_png(path: str | Path, pixels: np.ndarray) -> None:
    """`pixels` holds bytes, with shape (height, width) or (height, width, 3)."""

    def chunk(tag: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))

    height, width = pixels.shape[:2]
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if pixels.ndim == 3 else 0, 0, 0, 0)
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def scatter(points: np.ndarray, colours: np.ndarray, side: int = 240) -> np.ndarray:
    """Pixels that show points of the unit cube from the front, with y upwards."""
    pixels, order = np.full((side + 1, side + 1, 3), 245, np.uint8), np.argsort(points[:, 2])
    columns, rows = (np.clip([points[order, 0], 1 - points[order, 1]], 0, 1) * (side - 1)).astype(int)
    for down, right in np.ndindex(2, 2):
        pixels[rows + down, columns + right] = np.clip(colours[order], 0, 255)
    return pixels
