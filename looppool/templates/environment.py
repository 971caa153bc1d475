"""The two Jinja environments: one for text, and one for shell commands."""

import json
import os
from collections.abc import Mapping
from typing import Any

import jinja2
import msgspec
from jinja2.runtime import Context

from looppool.templates import shell
from looppool.templates.metered import MeteredEnvironment, written
from looppool.types.text import Diff, shorten


class TemplateEnvironment(MeteredEnvironment):
    def __init__(self, files: Mapping[str, str], *, for_shell: bool = False) -> None:
        super().__init__(
            filters={"tojson": _to_json, "shorten": _shorten, "unquoted": shell.Unquoted},
            loader=jinja2.FunctionLoader(
                lambda path: (files[path], path, None) if path in files else None
            ),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=not for_shell,
            lstrip_blocks=not for_shell,
            comment_start_string="\0#" if for_shell else "{#",  # `${#x}` is shell syntax
            finalize=_shell_value if for_shell else _text_value,
        )

    def join_path(self, template: str, parent: str) -> str:
        return beside(parent, template)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Prefer a dict's key to its method, so that `reply.data.items` is the key `items`."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def beside(file: str, path: str) -> str:
    """Return the absolute form of a path that is written in `file`, and so is relative to it."""
    return os.path.normpath(os.path.join(os.path.dirname(file), os.path.expanduser(path)))


def plain(value: Any) -> Any:
    """Convert a template's value to JSON's types, so that it is the same after a resume."""
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return str.__str__(value)  # msgspec would refuse a subclass
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if hasattr(value, "__iter__") else str(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    """Replace Jinja's `tojson`, whose HTML escapes do not belong in a prompt."""
    return json.dumps(plain(value), indent=indent, ensure_ascii=False)


def _shorten(value: Any, chars: int = 4000) -> str:
    return value.shortened(chars) if isinstance(value, Diff) else shorten(str(value), chars)


@jinja2.pass_context
def _text_value(_: Context, value: Any) -> Any:
    return written(value)


@jinja2.pass_context  # this keeps Jinja from folding constants into the script's text
def _shell_value(_: Context, value: Any) -> str:
    written(value)
    return value if isinstance(value, shell.Unquoted) else shell.mark(str(value))
