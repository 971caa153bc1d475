"""Selecting plays with `-k`."""

import re
from collections.abc import Iterable
from typing import NoReturn

from looppool.errors import UsageError
from looppool.store.stored_run import StoredRun


def select_stored(run: StoredRun, keyword: str | None) -> list[str]:
    if not (chosen := select(run.manifest.plays, keyword)):
        raise UsageError(f"-k {keyword!r} selects no play of run {run.id} (see `looppool show`)")
    return chosen


def select(play_ids: Iterable[str], expression: str | None) -> list[str]:
    """Apply `-k` as pytest does: words that an id must hold, with `and`, `or`, `not` and brackets.

    Case does not matter. A whole id also selects its play, whatever it holds.
    """
    play_ids = list(play_ids)
    if not expression or not expression.strip():
        return play_ids
    if expression in play_ids:
        return [expression]
    return [play_id for play_id in play_ids if _Match(expression, play_id.lower()).whole()]


class _Match:
    """Evaluates an expression for one id, by recursive descent. The next token is the last."""

    def __init__(self, expression: str, subject: str) -> None:
        self.expression, self.subject = expression, subject
        self.tokens = re.findall(r"[()]|[^\s()]+", expression)[::-1]

    def whole(self) -> bool:
        holds = self._any()
        if self.tokens:
            self._refuse("`and` or `or`")
        return holds

    def _any(self) -> bool:
        holds = self._all()
        while self._accept("or"):
            holds |= self._all()
        return holds

    def _all(self) -> bool:
        holds = self._one()
        while self._accept("and"):
            holds &= self._one()
        return holds

    def _one(self) -> bool:
        if self._accept("not"):
            return not self._one()
        if self._accept("("):
            holds = self._any()
            return holds if self._accept(")") else self._refuse("`)`")
        if not self.tokens or self.tokens[-1] in ("and", "or", ")"):
            self._refuse("a word")
        return self.tokens.pop().lower() in self.subject

    def _accept(self, token: str) -> bool:
        is_next = self.tokens[-1:] == [token]
        if is_next:
            self.tokens.pop()
        return is_next

    def _refuse(self, expected: str) -> NoReturn:
        found = repr(self.tokens[-1]) if self.tokens else "the end"
        raise UsageError(
            f"-k {self.expression!r}: expected {expected} at {found} (such as 'api and not test')"
        )
