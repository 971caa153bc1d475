"""The fields of a task file, as people and models write them. No part has to be valid YAML."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from looppool.system.markdown import first_line, prose_lines, split_front_matter
from looppool.tasks import words

_IN_THE_BODY = ("role", "status", "priority", "needs", "blocks")
"""The keys of the other fields are such common words that only front matter can have them."""
_KEY = "|".join(key.replace(" ", "[ _-]?") for name in _IN_THE_BODY for key in words.FIELDS[name])
# Before 3.11.5, Python gets `(?:…)*+` wrong, so an atomic group stands for it here.
_MARKS = r"(?>(?:[\s#*_+\[\]|-]|\d+[.)]|(?<=\[)[xX]\])*)"
"""The Markdown punctuation of lists, headings, tables and emphasis that may precede a field."""
_YAML_FIELD = re.compile(r"[\"']?(\w[\w -]*+)[\"']?[ \t]*[:=](.*)")
_FIELD = re.compile(rf"(?: *>)?{_MARKS}({_KEY}|id)[*_ \t]*(?:[:|](.*)|#*$)", re.I)
_SENTENCE = re.compile(rf"(?: *>)?{_MARKS}(depends on|blocked by)[*_]* +(\S.*)", re.I)
_BESIDE = re.compile(rf"[|·•;,](?=[\s*_]*(?:{_KEY})[*_ ]*:)", re.I)
"""This matches the mark between two fields on one line."""
_ROW_OF_FIELDS = re.compile(r"[^,;]*[|·•]|\W*+[\w ]{1,30}[*_]*:[^:{(]{,30}[,;]")
"""How a line of several fields begins, unlike a sentence with `, status: cancelled` in it."""
_TABLE_RULE = re.compile(r"\|?(?>(?:[ :]*+-++[ :]*+\|)+)[ :-]*+")
_UNTICKED = re.compile(r"\s*[-*+] \[ \]")
_TICKED = re.compile(r"^\s*[-*+] \[[xX]\]")
_ITEM = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_LISTED = re.compile(
    r"""\[[^\[\]\n]*+\]\(<?([^()<>\n]++)>?\)|"([^"\n]++)"|'([^'\n]++)'|`([^`\n]++)`"""
    r"|([^\s,;|\[\]*](?:[^,;|\[\]\n(]|\([^()\n]*+\))*)"
)
"""One item of a list: the target of a link, a quoted text, or the words up to a comma."""
_NOTHING = re.compile(r"\W*((none|null|nothing|n/?a|no)([\s.,(*_]\D*)?)?", re.I)
_NO_NEED = re.compile(
    r"^\W*+(\w+ )?((un)?block(s|ing)|(required|needed) by|enables|related)\b", re.I
)
"""A section on dependencies may also list the tasks that need this one."""
_TOML_FRONT_MATTER = re.compile(r"\+\+\+\n(.*?)^\+\+\+$", re.S | re.M)
_SUBHEADING = re.compile(r"#\D*|\D*:[*_ ]*")
"""A heading, or a line that serves as one, with no task's number in it."""
_ABOUT_THE_TASK = re.compile(
    r"#+\W*(status|state|meta\w*|info\w*|details|overview|properties)\b(?! +\w)", re.I
)
_SET_OFF = re.compile(r"\s*(?:[-*+]\s|\d+[.)]|[|>])|\s\s")
_LONE_TICK = re.compile(r"[\s*_|]*+[✅✔☑✓]\W*")
_ESCALATION = re.compile(rf"{_MARKS}ESCALATION(?![A-Za-z])")
_LISTS = {words.squeezed(key) for key in (*words.FIELDS["needs"], "blocks")}


class _Piece(NamedTuple):
    """A line, or the piece of one that may be a field."""

    text: str
    is_set_off: bool
    """True in a list, a table or a quotation."""
    is_example: bool = False
    """True in code, or in the middle of a sentence."""


class _Field(NamedTuple):
    key: str
    value: str
    is_aside: bool
    """True in an example, or if it is set off in a section that is about something else."""


class Document:
    """Front matter overrides the body, where the first mention of a field counts."""

    def __init__(self, text: str, *, is_yaml: bool = False) -> None:
        """The whole of a YAML file is read as front matter."""
        self.front_matter, body = (text, "") if is_yaml else split_front_matter(text)
        if toml := _TOML_FRONT_MATTER.match(body):
            self.front_matter, body = toml[1], body[toml.end() :]
        self.prose = [line for line in prose_lines(body) if line.strip()]
        self._front = _yaml_fields(self.front_matter)
        self._body = list(_body_fields(self.prose))

    def in_front_matter(self, name: str) -> list[str]:
        return _values(name, self._front.items())

    def in_body(self, name: str, *, asides: bool = True) -> list[str]:
        return _values(name, [(f.key, f.value) for f in self._body if asides or not f.is_aside])

    def field(self, name: str) -> str | None:
        return next(iter(self.in_front_matter(name) or self.in_body(name)), None)

    def items(self, name: str) -> tuple[str, ...]:
        """The items of every mention of a list."""
        written = "\n".join(self.in_front_matter(name) + self.in_body(name))
        lines = (_ITEM.sub("", line).strip() for line in written.split("\n"))
        found = (
            "".join(item).strip()
            for line in lines
            if not _NOTHING.fullmatch(line)
            for item in _LISTED.findall(re.sub(r" (?:and|&) (?=\S*\d)", ", ", line))
        )
        return tuple(dict.fromkeys(item for item in found if re.search(r"[^\W_]", item)))

    @property
    def role(self) -> str | None:
        written = self.field("role") or ""
        is_people = re.match(r"\n|\[\W*@", written)  # a list of assignees names no role
        return None if is_people else words.meaning(written)

    @property
    def flag(self) -> str | None:
        """A field such as `done: false`."""
        written = words.first_words(self.field("passes") or "")
        return written if written.lower() in ("true", "false") else None

    @property
    def status(self) -> str | None:
        if self.flag and self.flag.lower() == "true":
            return "done"
        if written := words.first_words(self.field("status") or ""):
            return written
        return "todo" if self.flag else None

    @property
    def id(self) -> str | None:
        if written := self.in_front_matter("id"):
            return _scalar(written[0])
        found = re.fullmatch(r"\W*([\w.-]*\d\w*)\W*", (self.field("id") or "")[:100])
        return found[1] if found else None

    @property
    def has_escalation(self) -> bool:
        return any(map(_ESCALATION.match, self.prose))

    @property
    def title(self) -> str:
        others = "".join(line for line in self.prose if not _FIELD.match(line.rstrip()))
        return first_line(_scalar(self.field("title") or "")) or first_line(others)


def _values(name: str, fields: Collection[tuple[str, str]]) -> list[str]:
    """All that was written for a field, in the order of its keys."""
    keys = map(words.squeezed, words.FIELDS[name])
    is_list = name in ("needs", "blocks")  # `none-left` may be the name of a task
    found = (value for wanted in keys for key, value in fields if key == wanted)
    return [value for value in found if is_list or words.first_words(value)]


def _scalar(written: str) -> str:
    """The text of a YAML value, which may be quoted, or folded over several lines."""
    text = " ".join(re.sub(r"\A[|>][+-]?\n", "", written).split())
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", text):
        return quoted[2].replace("''", "'") if quoted[1] == "'" else quoted[2].replace('\\"', '"')
    return text


def _yaml_fields(front_matter: str) -> dict[str, str]:
    """Read the top-level fields with the lines below them. The last of a repeated key counts."""
    lines = [line for line in front_matter.split("\n") if line.strip()[:1] not in ("", "#")]
    indent = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    fields: dict[str, list[str]] = {}
    key = ""
    value: list[str] = []
    for line in lines:
        if field := _YAML_FIELD.match(line, indent):
            key = words.squeezed(field[1])
            line = field[2]
            value = fields[key] = []
        # `#12` would be a comment to YAML, but whoever wrote it meant a task.
        comment = r"(?:^|\s)#(?!\d).*" if key in _LISTS else r"(?:^|\s)#.*"
        value.append((line if key in ("title", "id") else re.sub(comment, "", line)).strip())
    return {key: "\n".join(value) for key, value in fields.items()}


def _body_fields(prose: list[str]) -> Iterator[_Field]:
    pieces = list(_pieces(prose))
    is_in_section = False
    for at, (line, is_set_off, is_example) in enumerate(pieces):
        if at and line.startswith("##"):
            is_in_section = not _ABOUT_THE_TASK.match(line)
        if not (field := _FIELD.match(line.rstrip()) or _SENTENCE.match(line)):
            continue
        key, value = words.squeezed(field[1]), field[2] or ""
        below = (pieces[each].text for each in range(at + 1, len(pieces)))
        if key in _LISTS:
            is_heading = line.startswith("#")
            rest = _list_in_section(line, below) if is_heading else _rest_of_list(value, below)
            value = "\n".join([value, *rest])
        elif _LONE_TICK.fullmatch(value):
            value = "done"
        elif not words.first_words(value) and value.isascii():
            value = _value_below(line, below)
        yield _Field(key, value.strip(), is_example or (is_in_section and is_set_off))


def _list_in_section(heading: str, below: Iterator[str]) -> Iterator[str]:
    """Yield the lines under a heading, less their own fields and the tasks that are not needed."""
    level = len(heading) - len(heading.lstrip("#"))
    deeper = "#" * (level + 1)
    is_wanted = True
    for line in map(str.rstrip, below):
        field = _FIELD.match(line)
        if line.startswith("#") and (level == 1 or not line.startswith(deeper)):
            return
        if field and words.squeezed(field[1]) not in _LISTS and not _SET_OFF.match(line):
            is_wanted = False
        elif _SUBHEADING.fullmatch(line):
            is_wanted = not (field or _NO_NEED.search(line))  # a field's own list is read with it
        elif is_wanted and not (field or _NO_NEED.search(line)):
            yield line.lstrip("#")


def _rest_of_list(value: str, below: Iterator[str]) -> Iterator[str]:
    """Yield the items below a field's line, or its wrapped end."""
    has_value = re.search(r"\w", value)
    is_wrapped = not has_value or value.rstrip().endswith((",", " and"))
    for following in below:
        if following.startswith("#") or _FIELD.match(following.rstrip()):
            return
        if not (is_wrapped or (not has_value and _ITEM.match(following))):
            return
        is_wrapped = following.rstrip().endswith((",", " and"))
        if not _NO_NEED.search(following):
            yield following


def _value_below(line: str, below: Iterator[str]) -> str:
    """The value of a field whose own line has none, such as a heading."""
    following = next(
        (each for each in below if not _UNTICKED.match(each) or _FIELD.match(each)), ""
    )
    is_other = ":" in following and (_FIELD.match(following) or not line.startswith("#"))
    return "" if following.startswith("#") or is_other else _TICKED.sub("", following)


def _pieces(lines: list[str]) -> Iterator[_Piece]:
    """Split fields that share a line, or are the columns of a table, into a piece each.

    The columns of a table with several rows are about other things than the task.
    """
    for at, line in enumerate(lines):
        rule, row, more = [*lines[at + 1 : at + 4], "", "", ""][:3]
        is_header = _TABLE_RULE.fullmatch(rule.strip())
        if is_header and not more.lstrip().startswith("|"):
            names, values = (text.strip().strip("|").split("|") for text in (line, row))
            for name, value in zip(names, values, strict=False):
                yield _Piece(f"|{name}: {value}", is_set_off=True)
        if is_header and line.strip().strip("|").count("|") > 1:
            continue
        first, *others = _BESIDE.split(line)
        is_set_off = bool(_SET_OFF.match(line))
        is_code = line.startswith(("    ", "\t")) and not _ITEM.match(line)
        yield _Piece(first, is_set_off, is_code)
        is_sentence = bool(others) and not _ROW_OF_FIELDS.match(line)
        yield from (_Piece(other, is_set_off, is_code or is_sentence) for other in others)
