"""A Jinja sandbox in which all that a template does is charged to the current `Meter`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import length_hint
from typing import Any, cast

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext, Macro, markup_join, str_join
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from looppool.templates.growth import growth
from looppool.templates.meter import COPIED, PARSED, READ, WRITTEN, allowed, current
from looppool.types.limits import ITEM_CHARS

_ENTRY_STEPS = 10
"""The cost of entering a macro, a recursive loop or an included file."""
_PICKING_FILTERS = {"attr", "count", "d", "default", "first", "last", "length", "random"}
_PICKING_METHODS = {"endswith", "get", "startswith"}
"""These take no longer for a large value than for a small one."""
_SLOW_FILTERS = {"groupby", "pprint", "sort", "title", "tojson", "urlize", "wordwrap"}


class MeteredEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(**options)
        every = {**self.filters, **filters}
        self.filters = {name: _metered_filter(name, each) for name, each in every.items()}
        self.filters |= {each.__name__: each for each in (_looped, _built, _joined, _compared)}
        self.tests["in"] = jinja2.pass_context(
            lambda context, value, seq: value in _compared(context, seq, "in")
        )

    @staticmethod
    def concat(pieces: Any) -> str:
        """Jinja joins the output of a macro or a block with this."""
        pieces = list(pieces)
        current().spend(allowed(sum(map(len, pieces))) // COPIED)
        return "".join(pieces)

    def _generate(self, source: nodes.Template, *args: Any, **kwargs: Any) -> str:
        return super()._generate(_Instrumenter().visit(source), *args, **kwargs)

    def get_template(self, *args: Any, **kwargs: Any) -> jinja2.Template:
        current().spend(_ENTRY_STEPS)
        return super().get_template(*args, **kwargs)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, (Macro, LoopContext)):
            turns = length_hint(args[0]) if args and isinstance(function, LoopContext) else 0
            current().spend(_ENTRY_STEPS + turns)
            return super().call(context, function, *args, **kwargs)
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`.
        name = getattr(method, "__name__", "")
        subject = getattr(method, "__self__", None)
        if name in _PICKING_METHODS or isinstance(subject, dict):
            current().spend(1)
            return super().call(context, function, *args, **kwargs)
        keywords = {k: v for k, v in kwargs.items() if k not in ("_loop_vars", "_block_vars")}
        named = [keywords] if name == "format" else keywords.values()
        if name == "join" and isinstance(subject, str) and args:
            args = tuple(map(_listed, args))
            _charge(name, args[0], [subject], READ)
        elif isinstance(subject, (str, bytes, int)) or function is self.globals["lipsum"]:
            _charge(name, subject, [*args, *named], COPIED)
        else:  # A plugin's function may have any name.
            _charge("", subject, [*args, *named], COPIED)
        return current().made(super().call(context, function, *args, **kwargs), READ)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        meter = current()
        if operator == "%" and isinstance(left, str):
            _charge(operator, left, right if isinstance(right, tuple) else [right], READ)
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            allowed(((abs(left) - 1).bit_length() * max(right, 0) // 8) ** 2)
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, Sequence) and isinstance(times, int):
                    allowed(meter.size(items) * times)
        result = super().call_binop(context, operator, left, right)
        if operator == "+" and isinstance(result, list):
            meter.remember(result, meter.size(left) + meter.size(right))
        return meter.made(result, COPIED)


def written(value: Any) -> Any:
    """Charge for a value that a template prints."""
    meter = current()
    meter.spend(meter.size(value) // WRITTEN)
    return value


def _metered_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    chars_a_step = PARSED if name in _SLOW_FILTERS else READ
    needs_context = hasattr(function, "jinja_pass_arg")
    kind = "%" if name == "format" else name

    @jinja2.pass_context  # This also keeps Jinja from calling the filter while it compiles.
    def metered(context: Context, subject: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = current()
        subject = _listed(subject) if name in ("join", "sum") else subject
        if name == "sum" and any(
            isinstance(each, Sequence) for each in (*args[1:], kwargs.get("start"))
        ):
            meter.spend(len(subject) * meter.size(subject) // COPIED)  # Each item copies the sum.
        _charge(kind, subject, (*args, *kwargs.values()), chars_a_step)
        if needs_context:
            result = context.call(function, subject, *args, **kwargs)
        else:
            result = function(subject, *args, **kwargs)
        return meter.each(result) if hasattr(type(result), "__next__") else meter.made(result, READ)

    return function if name in _PICKING_FILTERS else metered


def _charge(name: str, subject: Any, arguments: Sequence[Any], chars_a_step: int) -> None:
    """Charge for reading what a filter or a method is given, and refuse a result that is huge."""
    meter = current()
    size = meter.size(subject)
    if arguments:
        size += sum(map(meter.size, arguments))
        allowed(growth(name, subject, arguments))
    meter.spend(size // chars_a_step)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


class _Instrumenter(NodeTransformer):
    """Puts the filters below around the syntax for which Jinja's sandbox has no hook."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        match node := super().generic_visit(node):
            case nodes.For():
                node.iter = _through(_looped, cast(nodes.Expr, node.iter))
            case nodes.Operand() if not isinstance(node.expr, nodes.Const):
                node.expr = _through(_compared, node.expr, nodes.Const(node.op))
            case nodes.Concat():
                return _through(_joined, nodes.List(node.nodes, lineno=node.lineno))
            case (
                nodes.List()
                | nodes.Dict()
                | nodes.Tuple(ctx="load")
                | nodes.Getitem(arg=nodes.Slice())
            ):
                return _through(_built, node)
        return node


def _through(function: Callable[..., Any], node: nodes.Expr, *args: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, function.__name__, [*args], [], None, None, lineno=node.lineno)


@jinja2.pass_context
def _looped(_: Context, items: Any) -> Any:
    """A loop cannot be left early, so it pays for all of its turns at once."""
    current().spend(length_hint(items))
    return items


@jinja2.pass_context
def _built(_: Context, value: Any) -> Any:
    meter = current()
    size = allowed(meter.size(value))
    meter.spend((size if isinstance(value, str) else length_hint(value) * ITEM_CHARS) // COPIED)
    return value


@jinja2.pass_context
def _joined(context: Context, parts: list[Any]) -> str:
    meter = current()
    meter.spend(1 + allowed(sum(map(meter.size, parts))) // COPIED)
    return (markup_join if context.eval_ctx.autoescape else str_join)(parts)


@jinja2.pass_context
def _compared(_: Context, right: Any, operator: str) -> Any:
    """A comparison reads no more than its right side, and finds a key without a search."""
    if not (operator in ("in", "notin") and isinstance(right, dict | range)):
        meter = current()
        meter.spend(meter.size(right) // COPIED)
    return right
