"""Keeping a file in the database and copying it out, with one part in memory at a time."""

from typing import IO, Any

from inkover_staging.errors import LimitReached

SIZE = 1 << 20


def keep(file: IO[bytes], chunks: Any, *, limit: int) -> int:
    """`chunks` is the related manager of a Chunk model. Returns the size."""
    size = 0
    while data := file.read(SIZE):
        if (size := size + len(data)) > limit:
            raise LimitReached(f"The file is larger than the limit of {limit // 10**6:,} MB.")
        chunks.create(data=data)
    return size


def copy(chunks: Any, into: IO[bytes]) -> None:
    for pk in list(chunks.order_by("pk").values_list("pk", flat=True)):
        into.writelines(chunks.filter(pk=pk).values_list("data", flat=True))
