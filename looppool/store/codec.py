"""Records to lines of JSON, and back.

A line may name files beside its journal, each of which is named by its SHA-256:
- `blobs` lists `[key path, name]` for each long text, which has `""` in its place.
- `exact` names the fields that hold a secret that the user typed, as they were before masking.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from looppool.errors import StorageError
from looppool.rules.state import State, apply
from looppool.store.formats import refuse_newer, upgraded
from looppool.templates.renderer import texts_in
from looppool.types.limits import KIB
from looppool.types.records import FORMAT, AnyRecord, Record
from looppool.types.text import well_formed

BLOBS, EXACT = "blobs", "exact"
_BLOB_CHARS = 32 * KIB

Save = Callable[[str, bytes], None]
"""Stores a file, by its path from the journal's folder."""

_encoder = msgspec.json.Encoder(enc_hook=str)
_decoder: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, from undecodable bytes or an agent's JSON
        import json

        text = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
        return well_formed(text).encode()


def to_line(shown: Record, exact: Record, save: Save) -> bytes:
    """Encode a record, and `save` the files that its line names.

    `shown` has every secret masked, and `exact` all but those that `resume` needs.
    """
    line = encode(shown)
    if len(line) <= _BLOB_CHARS and exact is shown:
        return line + b"\n"
    fields = msgspec.json.decode(line)
    if exact is not shown:
        unmasked = msgspec.json.decode(encode(exact)).items()
        if differing := {key: value for key, value in unmasked if value != fields.get(key)}:
            fields[EXACT] = _set_aside(EXACT, encode(differing), save)
    for path, text in list(texts_in(fields)):
        if len(text) > _BLOB_CHARS:
            _put(fields, path, "")
            fields.setdefault(BLOBS, []).append((path, _set_aside(BLOBS, text.encode(), save)))
    return encode(fields) + b"\n"


def from_line(line: bytes, journal: Path, *, exact: bool = False) -> Record:
    """Raises `ValueError`, `LookupError`, `TypeError` or `OSError` for a damaged line."""
    # Most lines are in today's format and name no file, and so can be decoded in one step.
    if b'"blobs":' not in line and not (exact and b'"exact":' in line):
        with suppress(msgspec.ValidationError):
            if (record := _decoder.decode(line)).v == FORMAT:
                return record
    fields = msgspec.json.decode(line)
    refuse_newer(fields["v"], journal)
    for path, name in fields.pop(BLOBS, ()):
        _put(fields, path, _take_back(journal.with_name(BLOBS), name).decode())
    if (name := fields.pop(EXACT, None)) and exact:
        fields |= msgspec.json.decode(_take_back(journal.with_name(EXACT), name))
    converted: Record = msgspec.convert(upgraded(fields), AnyRecord)
    return converted


def _set_aside(folder: str, data: bytes, save: Save) -> str:
    name = hashlib.sha256(data).hexdigest()
    save(f"{folder}/{name}", data)
    return name


def _take_back(folder: Path, name: str) -> bytes:
    data = (path := folder / Path(name).name).read_bytes()
    if hashlib.sha256(data).hexdigest() != name:
        raise ValueError(f"{path} has been changed")
    return data


def _put(fields: Any, path: Any, value: str) -> None:
    for key in path[:-1]:
        fields = fields[key]
    fields[path[-1]] = value


class JournalReader:
    """Reads a journal, and on each later call what has been added since."""

    def __init__(self, path: Path, *, exact: bool = False) -> None:
        self.path = path
        self._exact = exact
        self.offset = 0
        """Where the last whole line ends. Only a torn last line is ever passed over."""
        self._lines = 0

    def read(self) -> Iterator[Record]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return
        except OSError as error:
            complaint = f"{self.path} cannot be read: {error.strerror}"
            raise StorageError(f"{complaint} (use the account that started the run)") from None
        with file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    record = from_line(line, self.path, exact=self._exact)
                except (ValueError, LookupError, TypeError, OSError) as error:
                    raise self._damaged(error, self._lines + 1) from None
                self.offset += len(line)
                self._lines += 1
                yield record

    def replay(self, state: State) -> Iterator[tuple[Record, State]]:
        """Yield each new record, with the state that it leads to from `state`."""
        for record in self.read():
            try:
                state = apply(state, record)
            except (AssertionError, KeyError):
                why = "it does not follow from those before it"
                raise self._damaged(why, self._lines) from None
            yield record, state

    def _damaged(self, error: object, line: int) -> StorageError:
        return StorageError(
            f"{self.path}:{line}: damaged record: {error} (`looppool show` reads "
            "up to it; to resume from there, keep a copy and cut the file before this line)"
        )
