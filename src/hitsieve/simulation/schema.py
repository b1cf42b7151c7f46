"""Checked reading of TOML tables into frozen dataclasses. pydantic's core validates, and this words its errors.

The core is used without pydantic's models, which take three times as long to import.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic_core import CoreSchema, PydanticCustomError, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from hitsieve.support.errors import InputError

Range = tuple[float, float]


class Reader(NamedTuple):
    schema: CoreSchema

    def __call__(self, value: Any, place: str) -> Any:
        """Return the checked value, or say what is wrong and where. Tables in a list are counted from 1."""
        try:
            return SchemaValidator(self.schema).validate_python(value)
        except ValidationError as errors:
            error = min(errors.errors(), key=lambda one: {"unknown": 0, "missing": 1}.get(one["type"], 2))
        steps, given, said = error["loc"], error["input"], error["msg"]
        for step in steps[: -1 if error["type"] == "missing" else None]:
            if isinstance(step, str):
                place, value = f"{place}.{step}" if place else step, value[step]
            elif isinstance(value, list):
                place, value = place + f"[{step + 1}]" * (len(value) > 1 and type(value[step]) is dict), value[step]
        match error["type"]:
            case "unknown":
                raise InputError(f"{place} is not a known key: {suggestion(str(steps[-1]), said.split())}")
            case "missing":
                raise InputError(f"{place} lacks the key '{steps[-1]}': add it")
            case "value_error":
                raise InputError(f"{place}{error['ctx']['error']}".removeprefix("" if place else "."))
        raise InputError(f"{place} is {str(given).lower() if isinstance(given, bool) else repr(given)}: make it {said}")


def key(reader: Reader, default: Any = dataclasses.MISSING) -> Any:
    return dataclasses.field(default=default, metadata={"reader": reader})


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = get_close_matches(name.lower(), known, n=1)
    return (f"did you mean '{nearest[0]}'? " if nearest else "") + f"The choices are {', '.join(known)}"


def _wanted(what: str, schema: CoreSchema, kind: str = "wrong") -> CoreSchema:
    return core.custom_error_schema(schema, kind, custom_error_message=what)


def _items(item: Reader, what: str, least: int, most: int | None, repeats: int = 1) -> CoreSchema:
    """A list, as a tuple. One value stands for a list that `repeats` it, unless that is 0."""
    listed = core.no_info_plain_validator_function(lambda v: [v] * repeats if repeats and type(v) is not list else v)
    shape = _wanted(what, core.list_schema(min_length=least, max_length=most, strict=True))
    return core.chain_schema([listed, shape, core.tuple_schema([item.schema], variadic_item_index=0)])


flag = Reader(_wanted("true or false, without quotes", core.bool_schema(strict=True)))
text = Reader(_wanted("a name in quotes", core.str_schema(strict=True)))


def choice(*names: str) -> Reader:
    return Reader(_wanted("one of " + ", ".join(f'"{name}"' for name in names), core.literal_schema(list(names))))


def number(low: float = -1e6, high: float = 1e6, unit: str = "") -> Reader:
    limits = (f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}") + f" ({unit})" * bool(unit)
    return Reader(_wanted(f"a number {limits}", core.float_schema(ge=low, le=high, strict=True)))


def whole(low: int, high: int) -> Reader:
    written = core.union_schema([core.int_schema(strict=True), core.float_schema(strict=True)])  # 3 or 3.0, not "3"
    schema = core.chain_schema([written, core.int_schema(ge=low, le=high)])
    return Reader(_wanted(f"a whole number from {low:,} to {high:,}", schema))


def converted(read: Callable[[Any, str], Any]) -> Reader:
    """Read with a function of a value and its place."""
    return Reader(core.no_info_plain_validator_function(lambda value: read(value, "")))


def several(item: Reader) -> Reader:
    return Reader(_items(item, "a value, or a list of at least one", 1, None))


def vector(item: Reader, *names: str) -> Reader:
    """Read a list with a value for each name, or one value for all."""
    return Reader(_items(item, f"[{', '.join(names)}]", len(names), len(names), len(names)))


def rising(item: Reader, most: int = 2) -> Reader:
    """Read [lowest, highest], with up to `most` values in all."""
    what: Any = "[lowest, highest]" if most == 2 else "a rising list, such as [lowest, highest]"

    def check(values: tuple) -> tuple:
        if list(values) != sorted(values):
            raise PydanticCustomError("wrong", what)
        return values

    return Reader(core.no_info_after_validator_function(check, _items(item, what, 2, most, repeats=0)))


def table(kind: type) -> Reader:
    """Read a table into a dataclass, whose `__post_init__` may refuse a combination of keys."""

    def build(values: dict[str, Any]) -> Any:
        try:
            return kind(**values)
        except InputError as error:
            raise InputError(f".{error}") from None

    fields = {
        one.name: core.typed_dict_field(one.metadata["reader"].schema, required=one.default is dataclasses.MISSING)
        for one in dataclasses.fields(kind)
    }
    unknown = _wanted(" ".join(fields), core.none_schema(), "unknown")  # TOML has no None, so any value fails
    keys = core.typed_dict_schema(fields, extra_behavior="allow", extras_schema=unknown)
    shape = _wanted("one table, with a heading in single brackets", core.dict_schema(strict=True))
    return Reader(core.no_info_after_validator_function(build, core.chain_schema([shape, keys])))


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Spaced:
    first: float = key(number())
    last: float = key(number())
    count: int = key(whole(2, 1000))


def spaced(item: Reader) -> Reader:
    """Like `several`, and { first, last, count } stands for a list of evenly spaced values."""

    def listed(value: Any, _: str) -> Any:
        if not isinstance(value, dict):
            return value
        try:
            first, last, count = dataclasses.astuple(table(_Spaced)(value, "table"))
        except InputError as error:
            raise InputError(str(error).removeprefix("table")) from None
        return [first + (last - first) * step / (count - 1) for step in range(count - 1)] + [last]

    return Reader(core.chain_schema([converted(listed).schema, several(item).schema]))


def tables(kind: type) -> Reader:
    return Reader(_items(table(kind), "tables", 0, None))
