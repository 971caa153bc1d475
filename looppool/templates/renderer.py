"""Rendering the templates of one playbook."""

import functools
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, TypeVar

import jinja2

from looppool.errors import TemplateError
from looppool.templates import shell
from looppool.templates.environment import TemplateEnvironment, plain
from looppool.templates.meter import COPIED, allowed, current, metered
from looppool.types.limits import MIB, PROMPT_CHARS
from looppool.types.source import KeyPath, Place, Source

Names = Mapping[str, Any]
_RenderMode = Literal["text", "shell", "file"]
T = TypeVar("T")

_COMPILED = "root"
"""A traceback frame of this name has Python's line numbers. Jinja leaves one for an expression."""
_ADVICE = {
    jinja2.UndefinedError: " (test for it first, or use `| default`)",
    RecursionError: " (does a macro, an include or a variable lead back to itself?)",
}


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def texts_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield every string in plain data, with its key path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*path, key))


class Templates:
    """Compiles each text once. Every failure is a `TemplateError` that names the place."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.for_text = TemplateEnvironment(source.templates)
        self._compile = functools.cache(self._compile_afresh)
        self._expression = functools.cache(
            functools.partial(self.for_text.compile_expression, undefined_to_none=False)
        )

    @functools.cached_property
    def for_shell(self) -> TemplateEnvironment:
        return TemplateEnvironment(self._source.templates, for_shell=True)

    def text(self, text: str, names: Names) -> str:
        if not is_template(text):
            return text
        return self._placed(text, lambda: self._render(text, "text", names))

    def file(self, path: str, names: Names) -> str:
        return self._placed(path, lambda: self._render(path, "file", names))

    def command(self, text: str, names: Names) -> shell.BoundScript:
        return self._placed(text, lambda: shell.bind(self._render(text, "shell", names)))

    def expression(self, text: str, names: Names) -> Any:
        """Evaluate an expression, which may be written with or without its braces."""
        return self._placed(text, lambda: self._evaluate(text, names))

    def value(self, value: Any, names: Names) -> Any:
        """Render every string in plain data. One that is a single expression keeps its type."""
        size = 0

        def render(text: str) -> Any:
            nonlocal size
            is_text = bare(text) == text
            result = self._render(text, "text", names) if is_text else self._evaluate(text, names)
            size = allowed(size + current().size(result))
            return result

        return _each_template(value, lambda text: self._placed(text, lambda: render(text)))

    def place(self, text: str) -> Place:
        """Return the place in the playbook where a text first appears."""
        paths = (path for path, found in texts_in(self._source.data) if found == text)
        return self._source.place(next(paths, ()))

    def _compile_afresh(self, text: str, mode: _RenderMode) -> jinja2.Template:
        if mode == "file":
            return self.for_text.get_template(text)
        env = self.for_shell if mode == "shell" else self.for_text
        code = env.compile(text, name=self.place(text).file)
        return env.template_class.from_code(env, code, env.globals)

    def _evaluate(self, text: str, names: Names) -> Any:
        return plain(current().made(self._expression(bare(text))(names), COPIED))

    def _render(self, text: str, mode: _RenderMode, names: Names) -> str:
        pieces = []
        size = 0
        for piece in self._compile(text, mode).generate(names):
            pieces.append(piece)
            size += len(piece)
            if size > PROMPT_CHARS:
                limit = f"{PROMPT_CHARS // MIB} MiB"
                raise ValueError(f"the text grows past the limit of {limit} (use `| shorten`)")
        return "".join(pieces)

    def _placed(self, text: str, render: Callable[[], T]) -> T:
        """Render under a new meter, and give any error the place of the line that raised it."""
        try:
            with metered():
                return render()
        except Exception as error:  # a template can raise whatever Python can
            place = self.place(text)
            for frame, line in traceback.walk_tb(error.__traceback__):
                if (file := frame.f_code.co_filename) in self._source.templates:
                    place = Place(file, line)
                elif file == "<template>" and frame.f_code.co_name != _COMPILED:
                    place = self.place(text).within(line)
            advice = _ADVICE.get(type(error), "")
            raise TemplateError(f"{place}: {error}{advice}") from error


def _each_template(value: Any, render: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_template(item, render) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_template(item, render) for item in value]
    return render(value) if isinstance(value, str) and is_template(value) else value


def bare(text: str) -> str:
    """Strip the braces from a text that is exactly one `{{ … }}`. Leave any other as it is."""
    lone = text.strip()
    if not (lone.startswith("{{") and lone.endswith("}}")):
        return text
    inside = lone[2:-2].removeprefix("-")
    # The last braces of the expression may be those of a mapping.
    is_one = "{{" not in inside and "}}" not in inside.removesuffix("-").rstrip("}")
    return inside.removesuffix("-") if is_one else text
