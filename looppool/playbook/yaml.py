"""YAML to plain data, with the place of every key.

The data is built from ruamel.yaml's nodes and not by its constructor, so that every key is text
(an unquoted `[COMPLETE]` too), `010` is ten, and aliases are counted as they are expanded.
"""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from looppool.system.files import read_text
from looppool.types.limits import FILE_BYTES, MIB, VALUE_CHARS, YAML_DEPTH, YAML_VALUES
from looppool.types.source import KeyPath, Place, PlaybookError, Problem, Source, pointer

_TAG = "tag:yaml.org,2002:"
_UNQUOTED_TEMPLATE = re.compile(r"(:|-|^)\s*\{[{%]")
_QUOTE_IT = 'a value that begins with {{ or {% is not text in YAML (quote it: "{{ … }}")'
_PLAIN_VALUE = re.compile(r""": +[^\s"'{\[](?:(?!: ).)*$""")
"""This matches where the last value so far on a line is text that does not begin with a quote."""
_QUOTE_THE_COLON = (
    "not valid YAML: a colon and a space end a key, even between quotes inside a value "
    "(quote the whole value, or write it under >-)"
)
_TOO_DEEP = f"nested more than {YAML_DEPTH} deep (is an alias inside its own anchor?)"


def read_yaml(file: str, problems: list[Problem], max_bytes: int = FILE_BYTES) -> Source:
    """Read a file. A problem that stops the reading is raised, and others go to `problems`."""
    try:
        text = read_text(file, max_bytes)
    except OSError as error:
        problem = Problem(Place(file, 1), f"cannot be read: {error.strerror}")
        raise PlaybookError([problem]) from None
    return parse_yaml(text, file, problems)


def parse_yaml(text: str, file: str, problems: list[Problem]) -> Source:
    reader = _NodeReader(text, file, problems)
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except YAMLError as error:
        raise PlaybookError([_syntax_problem(error, text, file)]) from None
    except RecursionError:
        raise PlaybookError([Problem(Place(file, 1), _TOO_DEEP)]) from None
    data = None if root is None else reader.read(root, (), root)
    return Source(file=file, data=data, places=reader.places)


def mapping(value: Any) -> dict[str, Any]:
    """A value that should be a mapping, or else an empty one. The builder reports the mistake."""
    return value if isinstance(value, dict) else {}


def _syntax_problem(error: YAMLError, text: str, file: str) -> Problem:
    if not isinstance(error, MarkedYAMLError):
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return Problem(Place(file, line), "this character is not allowed in YAML (remove it)")
    mark = error.problem_mark or error.context_mark
    is_unclosed = "end of stream" in (error.problem or "") and error.context_mark
    index = error.context_mark.line if is_unclosed else mark.line
    place = Place(file, index + 1)
    lines = text.split("\n")
    written = lines[index] if index < len(lines) else ""
    if written[mark.column :].startswith(":") and _PLAIN_VALUE.search(written[: mark.column]):
        return Problem(place, _QUOTE_THE_COLON)
    if _UNQUOTED_TEMPLATE.search(written):
        return Problem(place, _QUOTE_IT)
    way_out = "check the indentation, and quote text that holds : or begins with a symbol"
    if "\t" in written:
        way_out = "use spaces, not tabs"
    elif written.startswith("```"):
        way_out = "remove the Markdown fence"
    elif odd := [number for number, line in enumerate(lines[: index + 1], 1) if "\xa0" in line]:
        way_out = f"line {odd[-1]} has a no-break space: type a plain one"
    return Problem(place, f"not valid YAML: {error.problem} ({way_out})")


class _NodeReader:
    def __init__(self, text: str, file: str, problems: list[Problem]) -> None:
        self.text, self.file, self.problems = text, file, problems
        self.places: dict[str, Place] = {}
        self.values_left = YAML_VALUES
        self.chars_left = len(text) + VALUE_CHARS

    def read(self, node: Node, path: KeyPath, key: Node) -> Any:
        self._count(node, len(path))
        is_block = isinstance(node, ScalarNode) and node.style in ("|", ">")
        text_line = node.start_mark.line + (2 if is_block else 1)  # a block begins below its `|`
        self.places[pointer(path)] = Place(self.file, key.start_mark.line + 1, text_line)
        if isinstance(node, ScalarNode):
            return self._scalar(node)
        if isinstance(node, SequenceNode):
            return [self.read(item, (*path, i), item) for i, item in enumerate(node.value)]
        if self.text.startswith("{{", node.start_mark.index):
            self._complain(node, _QUOTE_IT)
            return self._written(node)
        entries = self._entries(node, len(path))
        return {name: self.read(value, (*path, name), at) for name, (at, value) in entries.items()}

    def _entries(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys and values by name, with what `<<` brings in."""
        self._count(node, depth, len(node.value))
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if key.tag == _TAG + "merge":
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(base, MappingNode):
                        merged = self._entries(base, depth + 1) | merged
                    else:
                        self._complain(key, "<< takes a mapping (give it an alias of one)")
                continue
            name = key.value if isinstance(key, ScalarNode) else self._written(key)
            if name in own:
                first = own[name][0].start_mark.line + 1
                self._complain(key, f"{name!r} is repeated (keep this or the one at line {first})")
            own[name] = key, value
        return merged | own

    def _scalar(self, node: ScalarNode) -> Any:
        text, tag = str(node.value), str(node.tag).removeprefix(_TAG)
        try:
            if tag == "null":
                return None
            if tag == "bool":
                return text.lower() in ("true", "yes", "on", "y")
            if tag == "int":
                number = int(text, 0 if re.match(r"[-+]?0[xob]", text) else 10)
                return number if abs(number) < 2**63 else text
            if tag == "float":
                return float(text)
        except ValueError:
            return text
        if tag.startswith("!"):
            self._complain(node, f"{tag} is read as a YAML tag (quote text that begins with !)")
        return text

    def _written(self, node: Node) -> str:
        return self.text[node.start_mark.index : node.end_mark.index]

    def _count(self, node: Node, depth: int, values: int = 1) -> None:
        """Refuse a file that aliases make too deep or too large."""
        self.values_left -= values
        self.chars_left -= len(node.value) if isinstance(node, ScalarNode) else 0
        if depth > YAML_DEPTH:
            self._complain(node, _TOO_DEEP)
        elif self.values_left < 0:
            self._complain(node, f"aliases expand to more than {YAML_VALUES:,} values (use fewer)")
        elif self.chars_left < 0:
            self._complain(node, f"aliases add more than {VALUE_CHARS // MIB} MiB (use fewer)")
        else:
            return
        raise PlaybookError(self.problems)

    def _complain(self, node: Node, text: str) -> None:
        self.problems.append(Problem(Place(self.file, node.start_mark.line + 1), text))
