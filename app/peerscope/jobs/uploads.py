"""Extract uploaded archives, and limit the decompressed size of an upload before it is read into memory."""

import gzip
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from peerscope_model.errors import InvalidInputError

# A file name without separators or a leading dot, which can't escape the job's directory.
FILENAME_PATTERN = r"^[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*$"
MAX_FILENAME_BYTES = 200
MAX_EXPANSION_FACTOR = 4  # The decompressed size limit, as a multiple of PEERSCOPE_MAX_UPLOAD_BYTES.
MAX_ARCHIVE_FILES = 100
_GZIP_MAGIC = b"\x1f\x8b"


def _measure_decompressed_size(path: Path, max_bytes: int) -> int:
    """Return the decompressed size in bytes; for gzip, at most `max_bytes + 1`."""
    # The format is detected from the content, because the readers also ignore a wrong suffix.
    with path.open("rb") as file:
        is_gzip = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    if is_gzip:
        with gzip.open(path) as stream:
            return stream.seek(max_bytes + 1)
    if zipfile.is_zipfile(path):  # Includes Excel workbooks.
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size


def _validate_decompressed_size(paths: list[Path], max_bytes: int) -> None:
    remaining_bytes = max_bytes
    for path in paths:
        remaining_bytes -= _measure_decompressed_size(path, remaining_bytes)
        if remaining_bytes < 0:
            raise InvalidInputError(
                f"{path.name} exceeds the limit of {max_bytes:,} bytes when decompressed.",
                remedy="Split it, raise PEERSCOPE_MAX_UPLOAD_BYTES, or run `peerscope import` on the server.",
            )


def _extract_archive(path: Path) -> Path:
    """Extract the files at the top level or in the single root directory, and return their new directory."""
    output_directory = path.with_name(f"{path.name}.files")
    with zipfile.ZipFile(path) as archive:
        members = {
            PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()
        }
        members = {name: member for name, member in members.items() if not name.name.startswith(".")}
        if not 0 < len(members) <= MAX_ARCHIVE_FILES:
            remedy = f"Zip one data directory of up to {MAX_ARCHIVE_FILES} files."
            raise InvalidInputError(f"{path.name} contains {len(members):,} files.", remedy=remedy)
        min_depth = min(len(name.parts) for name in members)
        members = {name: member for name, member in members.items() if len(name.parts) == min_depth}
        if len({name.parent for name in members}) > 1:
            remedy = "Upload each directory as a separate archive."
            raise InvalidInputError(f"{path.name} contains several directories.", remedy=remedy)
        for name, member in members.items():
            member.filename = name.name
            archive.extract(member, output_directory)
    return output_directory


def unpack_upload(path: Path, upload_limit: int) -> Path:
    """Return the path to import: the uploaded file, or the data directory extracted from a `.zip`."""
    max_bytes = MAX_EXPANSION_FACTOR * upload_limit
    try:
        _validate_decompressed_size([path], max_bytes)
        if path.suffix.lower() != ".zip":
            return path
        directory = _extract_archive(path)
        _validate_decompressed_size(sorted(directory.iterdir()), max_bytes)
        return directory
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        message = f"{path.name} can't be decompressed: {error}."
        raise InvalidInputError(message, remedy="Compress it again.") from error
