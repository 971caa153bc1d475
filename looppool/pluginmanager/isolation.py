"""Keeping one plugin's mistake from harming the others, or from losing a result that was paid for.

pluggy stops calling a hook at the first exception. So it is not given a plugin's own functions, but
the stand-ins that are made here. Each calls the real function, and sees to it that:

- every plugin gets each of the `NOTIFICATIONS` before the exception of any of them is raised;
- a wrapper of `looppool_spawn` that fails once it has the result does not lose that result;
- what a hook returns is checked while the plugin can still be named;
- `sys.exit` is an ordinary error, since it would end a worker's thread and leave its play open.
"""

import inspect
from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

import pluggy

from looppool import hookspecs
from looppool.pluginmanager.validation import check_changes, checked, is_wrapper

NOTIFICATIONS = frozenset(
    f"looppool_{name}"
    for name in ("run_start", "play_start", "event", "record", "play_end", "run_end")
)
"""The hooks that only tell plugins what has happened."""

_Wrapper = Generator[None, Any, Any]


class Raised(NamedTuple):
    """The result of one of the `NOTIFICATIONS` for a plugin that raised."""

    error: Exception


def raise_afterwards() -> _Wrapper:
    """As the innermost wrapper of the `NOTIFICATIONS`, raise the first error of any plugin."""
    results = yield
    if errors := [result.error for result in results if isinstance(result, Raised)]:
        for other in errors[1:]:
            errors[0].add_note(f"Another plugin raised {other!r} in the same hook.")
        raise errors[0]
    return results


class StandIn:
    """Calls one function of a plugin. `marks` are the options that `hookimpl` was given for it."""

    def __init__(self, function: Callable[..., Any], plugin: str, marks: Mapping[str, Any]) -> None:
        self.function, self.plugin = function, plugin
        self.hook = marks["specname"]
        self._marks = marks
        self._wraps_spawn = is_wrapper(marks) and self.hook == "looppool_spawn"
        self._takes_nothing = (
            self._wraps_spawn and "request" not in inspect.signature(function).parameters
        )

    def as_hookimpl(self) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            return self._call(*args)

        def wrap(*args: Any) -> _Wrapper:
            return (yield from self._wrap(*args))

        made: Any = wrap if is_wrapper(self._marks) else call
        # pluggy reads the names of the arguments from `__wrapped__`. Around a spawn, the stand-in
        # needs the request even if the plugin does not, since it defers errors through its host.
        made.__wrapped__ = hookspecs.looppool_spawn if self._wraps_spawn else self.function
        return hookspecs.hookimpl(**self._marks)(made)  # type: ignore[no-any-return]

    def _call(self, *args: Any) -> Any:
        try:
            returned = _exit_as_error(self.function, *args)
            check_changes(self.hook, self.plugin, args)
            return None if returned is None else checked(self.hook, self.plugin, returned)
        except Exception as error:
            if self.hook not in NOTIFICATIONS:
                raise
            return Raised(error)

    def _wrap(self, *args: Any) -> _Wrapper:
        wrapper = self.function() if self._takes_nothing else self.function(*args)
        try:
            _exit_as_error(next, wrapper)
        except Exception:
            if self.hook in NOTIFICATIONS:
                yield  # the plugins inside this wrapper must still be told
            raise
        try:
            check_changes(self.hook, self.plugin, args)
            result = yield
        except BaseException as error:
            return self._finish(wrapper.throw, error, args)
        try:
            return self._finish(wrapper.send, result, args)
        except Exception as error:
            if not self._wraps_spawn:
                raise
            (request,) = args
            request.host.defer(error)
            return result

    def _finish(self, resume: Callable[[Any], Any], given: Any, args: tuple[Any, ...]) -> Any:
        """Run the part of a wrapper that follows its `yield`."""
        try:
            _exit_as_error(resume, given)
        except StopIteration as stop:
            returned = stop.value
        else:
            raise RuntimeError(f"plugin {self.plugin!r} yields twice in {self.hook}")
        check_changes(self.hook, self.plugin, args)
        if not self._wraps_spawn or returned is given:
            return returned
        if not isinstance(given, pluggy.Result):
            return checked(self.hook, self.plugin, returned)
        if not given.exception:  # pluggy's older kind of wrapper changes the result in place
            given.force_result(checked(self.hook, self.plugin, given.get_result()))
        return None


def _exit_as_error(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except SystemExit as exit:
        error = RuntimeError(f"sys.exit({exit.code!r}) in a hook")
        raise error.with_traceback(exit.__traceback__) from None
