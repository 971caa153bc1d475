"""Records to lines of JSON, and back.

A long text is stored once, in `blobs/` beside the journal, named by its SHA-256. Its record then
has `""` in its place, and lists it under `blobs` as `[key path, name]`.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from looppool.errors import StorageError
from looppool.model.limits import KIB
from looppool.model.records import FORMAT, AnyRecord, Record
from looppool.templates.rendering import texts_in

_BLOB_CHARS = 32 * KIB
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}
"""For each older format, how to turn one of its records into one of the next."""

_encoder = msgspec.json.Encoder(enc_hook=str)
_decoder: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, from undecodable bytes or an agent's JSON
        import json

        text = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
        return _LONE_SURROGATE.sub("\ufffd", text).encode()


def set_blobs_aside(line: bytes, save: Callable[[str, bytes], None]) -> bytes:
    if len(line) <= _BLOB_CHARS:
        return line
    fields, blobs = msgspec.json.decode(line), []
    for path, text in list(texts_in(fields)):
        if len(text) > _BLOB_CHARS:
            data = text.encode()
            name = hashlib.sha256(data).hexdigest()
            save(name, data)
            _put(fields, path, "")
            blobs.append((path, name))
    return encode(fields | {"blobs": blobs}) if blobs else line


def _put(fields: Any, path: Any, value: str) -> None:
    for key in path[:-1]:
        fields = fields[key]
    fields[path[-1]] = value


def decode(line: bytes, blobs: Path) -> Record:
    """Raises `ValueError`, `LookupError`, `TypeError` or `OSError` for a damaged line."""
    if b'"blobs":' not in line:
        try:
            if (record := _decoder.decode(line)).v == FORMAT:
                return record
        except msgspec.ValidationError:
            pass
    fields = msgspec.json.decode(line)
    refuse_newer(fields["v"], blobs.parent)
    for path, name in fields.pop("blobs", ()):
        _put(fields, path, (blobs / Path(name).name).read_bytes().decode())
    for version in range(fields["v"], FORMAT):
        fields = UPGRADES[version](fields)
    upgraded: Record = msgspec.convert(fields, AnyRecord)
    return upgraded


def refuse_newer(version: int, where: Path) -> None:
    if version > FORMAT:
        raise StorageError(
            f"{where} is in format {version}, and this looppool reads up to {FORMAT} "
            "(upgrade looppool-runner)"
        )


class JournalReader:
    """Reads a journal, and on each later call what has been added since."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        """Where the last whole line ends. Only a torn last line is ever passed over."""
        self._lines = 0

    def read(self) -> Iterator[Record]:
        blobs = self.path.with_name("blobs")
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    record = decode(line, blobs)
                except (ValueError, LookupError, TypeError, OSError) as error:
                    raise self.damaged(error, self._lines + 1) from None
                self.offset += len(line)
                self._lines += 1
                yield record

    def damaged(self, error: Exception, line: int | None = None) -> StorageError:
        return StorageError(
            f"{self.path}:{line or self._lines}: damaged record: {error} (`looppool show` reads "
            "up to it; to resume from there, keep a copy and cut the file before this line)"
        )
