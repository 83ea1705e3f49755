"""A unit's result as bytes, and back, with every bit and type kept. Nothing is pickled.

A result is plain data: None, numbers, text, bytes, arrays, Series, DataFrames, lists, tuples and
dicts; and erclab's own dataclasses and named tuples of those, such as a `Formula`. The bytes are
a line of JSON, and then the arrays in NumPy's format.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from erclab.primitives.operators import Operator, built_in


def pack(result: Any) -> bytes:
    """The bytes of a result."""
    arrays = io.BytesIO()
    return json.dumps(_encode(result, arrays)).encode() + b"\n" + arrays.getvalue()


def unpack(data: bytes, operators: Mapping[str, Operator]) -> Any:
    """The result that was packed. ``operators`` are the user's own, by name."""
    stream = io.BytesIO(data)
    return _decode(json.loads(stream.readline()), stream, operators)


def _encode(value: Any, arrays: io.BytesIO) -> Any:
    """A JSON scalar; or a list of a tag and its parts."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        np.save(arrays, value, allow_pickle=False)
        return ["array" if isinstance(value, np.ndarray) else "scalar"]
    tag, *parts = _take_apart(value)
    return [tag, *(_encode(part, arrays) for part in parts)]


def _decode(node: Any, arrays: io.BytesIO, operators: Mapping[str, Operator]) -> Any:
    if not isinstance(node, list):
        return node
    tag, parts = node[0], [_decode(part, arrays, operators) for part in node[1:]]
    if tag in ("array", "scalar"):
        array = np.load(arrays, allow_pickle=False)
        return array if tag == "array" else array[()]
    return operators[parts[0]] if tag == "own operator" else _BUILDERS[tag](*parts)


def _take_apart(value: Any) -> tuple[Any, ...]:
    kind: Any = type(value)
    if kind in (list, tuple):
        return kind.__name__, *value
    if kind is dict:
        return "dict", list(value), list(value.values())
    if value is pd.NA or value is pd.NaT:
        return ("NA" if value is pd.NA else "NaT",)
    match value:
        case bytes():
            return "bytes", np.frombuffer(value, np.uint8)
        case Operator():
            return "operator" if value.is_built_in else "own operator", value.name
        case np.ndarray():
            return "objects", value.shape, *value.flat
        case pd.Timestamp():
            return "timestamp", value.to_datetime64(), value.tz and str(value.tz)
        case pd.DataFrame():
            return "frame", value.index, value.columns, *(_values(c) for _, c in value.items())
        case pd.Series():
            return "series", value.index, value.name, _values(value)
        case pd.RangeIndex():
            return "range", value.start, value.stop, value.step, value.name
        case pd.MultiIndex():
            return "levels", *map(value.get_level_values, range(value.nlevels))
        case pd.Index():
            return "index", value.name, _values(value)
        case pd.Categorical():
            return "categories", value.codes, value.categories, value.ordered
        case pd.api.extensions.ExtensionArray():
            return "column", str(value.dtype), list(value)
    if _is_record(kind):
        names = kind._fields if isinstance(value, tuple) else [part.name for part in fields(value)]
        return "record", kind.__module__, kind.__name__, {n: getattr(value, n) for n in names}
    raise TypeError(f"A unit's result must be plain data, and {kind.__qualname__} is not.")


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _is_record(kind: Any) -> bool:
    is_named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return kind.__module__.startswith("erclab.") and (is_named_tuple or is_dataclass(kind))


def _record(module: str, name: str, parts: dict[str, Any]) -> Any:
    kind = getattr(import_module(module), name) if module.startswith("erclab.") else object
    if not isinstance(kind, type) or not _is_record(kind):
        raise TypeError(f"{module}.{name} is not one of erclab's records.")
    if issubclass(kind, tuple):
        return kind(**parts)
    record: Any = object.__new__(kind)
    for field, value in parts.items():
        object.__setattr__(record, field, value)
    return record


def _series(index: pd.Index, name: Any, values: Any) -> pd.Series:
    return pd.Series(values, index, values.dtype, name)


def _frame(index: pd.Index, columns: pd.Index, *values: Any) -> pd.DataFrame:
    plain = pd.RangeIndex(len(index))
    frame = pd.DataFrame({place: _series(plain, None, v) for place, v in enumerate(values)}, plain)
    frame.index, frame.columns = index, columns
    return frame


_BUILDERS: dict[str, Any] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "bytes": np.ndarray.tobytes,
    "operator": built_in,
    "objects": lambda shape, *items: np.fromiter(items, object, len(items)).reshape(shape),
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "timestamp": lambda utc, zone: pd.Timestamp(utc, tz="UTC").tz_convert(zone),
    "frame": _frame,
    "series": _series,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "index": lambda name, values: pd.Index(values, values.dtype, name=name),
    "categories": pd.Categorical.from_codes,
    "column": lambda dtype, items: pd.array(items, dtype),
    "record": _record,
}
