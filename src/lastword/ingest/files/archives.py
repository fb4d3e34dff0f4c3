"""A file's bytes, whether it is plain, gzipped or in a zip archive."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, cast

from lastword.ingest.files.source import Source

MAX_EXPANSION = 100  # real logs reach 5 to 40
FREE_BYTES = 32 * 2**20
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


@contextmanager
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    """Goes by the first bytes, whatever the name. Of a zip archive it opens `source.part`."""
    with _errors_of(source), ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(source.path.open("rb"))
        if source.part is not None:
            file = stack.enter_context(zipfile.ZipFile(file).open(source.part))
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if zipped else file


def chunks_of(source: Source) -> Iterator[bytes]:
    """Whole lines. Draining this before parsing refuses a bomb while it has cost no memory."""
    size = 0
    with open_bytes(source) as file:
        while chunk := file.read(2**20) + file.readline(FREE_BYTES):
            size += len(chunk)
            check_expansion(source, size)
            yield chunk


def check_expansion(source: Source, size: int) -> None:
    if size > max(FREE_BYTES, MAX_EXPANSION * source.path.stat().st_size):
        raise source.error(
            None,
            f"expands to over {MAX_EXPANSION} times its size, which is the limit. If it really "
            "holds that much, give it as uncompressed CSV or JSON Lines.",
        )


def members(source: Source) -> list[str] | None:
    """The files in a zip archive, and None for any other file."""
    with _errors_of(source), source.path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            return None
        entries = zipfile.ZipFile(file).infolist()
    check_expansion(source, sum(entry.file_size for entry in entries))
    names = [entry.filename for entry in entries if not entry.is_dir()]
    return [name for name in names if not name.rpartition("/")[2].startswith(".")]


@contextmanager
def _errors_of(source: Source) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        cause = f"the packed data is damaged or cut short ({error}). Copy or export the file again."
        raise source.error(None, cause) from error
    except RuntimeError as error:  # a password, or a rare compression method
        raise source.error(None, "can't be unpacked here. Unzip it first.") from error
    except OSError as error:
        raise source.error(None, f"can't be read ({error.strerror or error}).") from error
