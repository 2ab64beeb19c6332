"""Files by name: their endings, their bytes, and writing them whole or not at all."""

import io
import lzma
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from jaxnet.errors import InputError, JaxnetError, some
from jaxnet.limits import require_bytes

FilePath = str | os.PathLike[str]

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_COMPRESSED = (*CODECS, ".xz", ".zip")


def located(path: FilePath) -> Path:
    """`Path.expanduser` would raise on a name such as `~draft.csv`."""
    return Path(os.path.expanduser(path))


def endings(path: FilePath) -> tuple[str, str]:
    """The ending that names the format, and any that names a compression, in lower case."""
    name = Path(Path(path).name.lower())
    if name.suffix in _COMPRESSED:
        return Path(name.stem).suffix, name.suffix
    return name.suffix, ""


def nodes_beside(path: FilePath) -> Path | None:
    """`name.nodes.csv` for `name.csv`."""
    location, size = located(path), len("".join(endings(path)))
    if not size:
        return None
    return location.with_name(f"{location.name[:-size]}.nodes{location.name[-size:]}")


@contextmanager
def parsing(path: FilePath, kind: str) -> Iterator[None]:
    """Around another library's parser, any of which may raise anything on a damaged file."""
    try:
        yield
    except JaxnetError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            advice = "'CSV UTF-8'" if kind == "a table" else "UTF-8"
            raise InputError(f"{path} is not UTF-8 text. Save it as {advice}.") from None
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"Cannot read {path}: {reason(error)}.") from None
        raise InputError(
            f"Cannot read {path} as {kind}: {reason(error)[:200]}. It may be cut off, or not in "
            "the format that its ending names. Export it again."
        ) from None


def opened(path: FilePath, most_bytes: int) -> pa.NativeFile:
    """The file's bytes as a stream, decompressed by its ending."""
    location, compression = located(path), endings(path)[1]
    size = location.stat().st_size
    if not location.is_file():
        raise InputError(f"{path} is a folder or a pipe. Give the name of a saved file.")
    require_bytes(str(path), size, most_bytes)
    if compression not in (".xz", ".zip"):
        return pa.input_stream(str(location), CODECS.get(compression))
    # pyarrow's threads cannot safely call back into a Python file, so these are unpacked whole.
    with lzma.open(location) if compression == ".xz" else _only_member(location) as file:
        return pa.BufferReader(read_at_most(file, path, most_bytes))


def content(path: FilePath, most_bytes: int) -> io.BytesIO:
    with opened(path, most_bytes) as stream:
        return io.BytesIO(read_at_most(stream, path, most_bytes))


def read_at_most(stream: pa.NativeFile, path: FilePath, most_bytes: int) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(2**24):
        require_bytes(str(path), whole.tell() + len(block), most_bytes)
        whole.write(block)
    return whole.getvalue()


def _only_member(path: Path) -> pa.NativeFile:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path} holds {some(names) or 'nothing'}. Unzip it, and name a file.")
        return archive.open(names[0])


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path, with the same ending, that takes the place of `path` on success."""
    target = located(path).resolve()
    draft = target.parent / f".{uuid.uuid4().hex[:8]}.{target.name}"
    try:
        try:
            yield draft
            with draft.open("rb+") as file:  # Or a power cut could leave the name on an empty file.
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {reason(error)}.") from None


def reason(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else str(error).rstrip(".")
