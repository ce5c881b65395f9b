"""Conditions on rows, for scans and writes without SQL."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

from . import _native
from ._values import constant, type_name
from .errors import ProgrammingError


class Filter:
    """A condition, made with `col` and combined with `&`, `|` and `~`.

    It has SQL's logic: neither a comparison nor its negation keeps a row whose value is NULL.
    """

    def __init__(self, predicate: _native.Predicate) -> None:
        self._predicate = predicate

    def __and__(self, other: Filter) -> Filter:
        return Filter(self._predicate & predicate(other))

    def __or__(self, other: Filter) -> Filter:
        return Filter(self._predicate | predicate(other))

    def __invert__(self) -> Filter:
        return Filter(~self._predicate)

    def __bool__(self) -> NoReturn:
        raise ProgrammingError("a filter has no truth value; write & | ~ and between(), not and, or, not or a < b < c")


def predicate(condition: object) -> _native.Predicate:
    if not isinstance(condition, Filter):
        raise ProgrammingError(f"a {type_name(condition)} is not a filter; make one as in firndb.col('price') > 10")
    return condition._predicate


class Column:
    """A column about to be tested against constants. Text such as `"2026-01-31"` also stands for a date or number."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, value: object) -> Filter:  # type: ignore[override]
        return self._test("in", self._not_null(value))

    def __ne__(self, value: object) -> Filter:  # type: ignore[override]
        return ~(self == value)

    def __lt__(self, value: object) -> Filter:
        return self._test("<", value)

    def __le__(self, value: object) -> Filter:
        return self._test("<=", value)

    def __gt__(self, value: object) -> Filter:
        return self._test(">", value)

    def __ge__(self, value: object) -> Filter:
        return self._test(">=", value)

    def between(self, low: object, high: object) -> Filter:
        """From `low` to `high`, both included."""
        return (self >= low) & (self <= high)

    def is_in(self, values: Iterable[object]) -> Filter:
        """Equal to one of the values."""
        if isinstance(values, str | bytes):
            raise ProgrammingError(f"is_in got one string for column {self.name!r}; give a list of them")
        return self._test("in", *values)

    def is_null(self) -> Filter:
        """NULL."""
        return self._test("null")

    def starts_with(self, prefix: str) -> Filter:
        """A string that begins with `prefix`."""
        return self._test("starts_with", prefix)

    def contains(self, text: str) -> Filter:
        """A string in which `text` occurs."""
        return self._test("contains", text)

    def __repr__(self) -> str:
        return f"col({self.name!r})"

    def _not_null(self, value: object) -> object:
        if value is None:
            raise ProgrammingError(f"comparing column {self.name!r} with None is never true; use is_null()")
        return value

    def _test(self, test: str, *values: object) -> Filter:
        label = f"the value for column {self.name!r}"
        return Filter(_native.Predicate(self.name, test, [constant(value, label) for value in values]))


def col(name: str) -> Column:
    """Names a column, to begin a filter: `col("price") > 10`. If none has exactly this name, letter case is ignored."""
    return Column(name)
