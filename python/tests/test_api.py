"""The package's public names and signatures are those in `api.txt`, which `FIRNDB_ACCEPT=1` rewrites.

In the difference, a new line is an addition, and a line that has changed or gone is a break.
"""

import dataclasses
import inspect
import os
import re
from collections.abc import Iterator
from pathlib import Path

import firndb

LISTING = Path(__file__).with_name("api.txt")


def is_public(name: str, value: object) -> bool:
    is_protocol = name.startswith("__") and name not in ("__init__", "__repr__") and inspect.isfunction(value)
    # What a dataclass generates differs between versions of Python.
    is_written_here = is_protocol and Path(value.__code__.co_filename).parent == Path(firndb.__file__).parent
    return not name.startswith("_") or is_written_here


def describe(name: str, value: object, is_member: bool = False) -> Iterator[str]:
    if isinstance(value, classmethod):
        value = value.__func__
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isfunction(value):
        yield f"{name}{inspect.signature(value)}"
    elif isinstance(value, property):
        yield f"{name}: {value.fget.__annotations__['return']}{', settable' if value.fset else ''}"
    elif inspect.isclass(value) and value.__module__.startswith("firndb") and not is_member:
        yield f"class {name}({', '.join(base.__name__ for base in value.__bases__)})"
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}: {field.type}" for field in dataclasses.fields(value))
        elif "__init__" in vars(value):
            attributes = re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(value.__init__))
            yield from (f"{name}.{attribute}" for attribute in attributes)
        for member, inner in vars(value).items():
            if is_public(member, inner):
                yield from describe(f"{name}.{member}", inner, is_member=True)
    else:
        yield name


def test_the_api_is_as_listed() -> None:
    found = sorted(describe("firndb", firndb), key=lambda line: line.removeprefix("class "))
    if "FIRNDB_ACCEPT" in os.environ:
        LISTING.write_text("\n".join(found) + "\n")
    assert found == LISTING.read_text().splitlines()
