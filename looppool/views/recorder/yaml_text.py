"""Writing a recording as YAML that a person would want to read and edit."""

import io
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from looppool.system.terminal import printable
from looppool.types.text import well_formed


def dump(data: Any, comments: Iterable[str]) -> str:
    """Return `data` as YAML, below a paragraph for each comment."""
    stream = io.StringIO()
    yaml = YAML()
    yaml.width = 2**30  # no line is folded
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(_Null, _null)
    yaml.dump(_styled(data), stream)
    lines = (line for text in comments for line in textwrap.wrap(" ".join(text.split()), 96))
    return "".join(f"# {printable(line)}\n" for line in lines) + stream.getvalue()


def _styled(value: Any, key: str = "") -> Any:
    """Tell ruamel how to write each part of a value. A play's `path` goes on one line."""
    if isinstance(value, dict):
        return {_text(name, is_key=True): _styled(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_styled, value))
        if key == "path" and all(re.fullmatch(r"[\w-]+", str(item)) for item in value):
            items.fa.set_flow_style()
        return items
    if isinstance(value, str):
        return _text(value)
    return _Null() if value is None else value


class _Null:
    """ruamel would write None as nothing at all, which reads like an oversight."""


def _null(representer: Any, _: _Null) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")


def _text(text: str, *, is_key: bool = False) -> object:
    """Write several lines as a block where that keeps them exactly, and else with escapes."""
    text = well_formed(text)
    if text.isprintable():
        return text
    fits_a_block = text.replace("\n", "").replace("\t", "").isprintable() and not text[0].isspace()
    if "\n" in text and fits_a_block and not is_key:
        return LiteralScalarString(text)
    return DoubleQuotedScalarString(text)
