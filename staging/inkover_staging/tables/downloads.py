"""An export as an HTTP response."""

import io
import tempfile
from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest, StreamingHttpResponse

from inkover_staging.datasets import BoundDataset
from inkover_staging.tables.exporting import FORMATS, export_table


def download(
    request: HttpRequest, dataset: BoundDataset, *, format: str, mark: bool = False, **options: Any
) -> FileResponse:
    """It is written whole first, so that a fault is an error and never a file cut short.

    `mark` starts a CSV file with a byte-order mark, without which Excel does not read it as UTF-8.
    """
    file = tempfile.TemporaryFile()  # noqa: SIM115 (The response closes it.)
    try:
        text = io.TextIOWrapper(file, "utf-8-sig" if mark else "utf-8", newline="") if format == "csv" else None
        export = export_table(dataset, text or file, format=format, **options)
        if text:
            text.detach()
    except BaseException:
        file.close()
        raise
    file.seek(0)
    name = f"{dataset.name}-export-{export.id}.{format}"
    response = FileResponse(file, as_attachment=True, filename=name, content_type=FORMATS[format])
    response["Inkover-Export"] = export.id
    if isinstance(request, ASGIRequest):
        response.streaming_content = _one_by_one(iter(lambda: file.read(1 << 18), b""))
    return response


def stream_csv(request: HttpRequest, chunks: Iterator[str], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    content = _one_by_one(chunks) if isinstance(request, ASGIRequest) else chunks
    return StreamingHttpResponse(content, content_type="text/csv; charset=utf-8", headers=headers)


async def _one_by_one(chunks: Iterator[Any]) -> AsyncIterator[Any]:
    """Under ASGI, Django would read a plain iterator to its end before sending any of it."""
    while chunk := await sync_to_async(lambda: next(chunks, ""))():
        yield chunk
