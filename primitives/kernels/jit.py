"""How kernels are compiled and cached, and the few raw-address operations that they need."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Codes = NDArray[np.int16]

# No `nnan` or `ninf`: a tree that overflows must be seen to.
ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}


def source_digest(*paths: Path) -> str:
    """A short hash of some source files."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:10]


KERNEL_DIGEST = source_digest(*sorted(Path(__file__).parent.glob("*.py")))


@cache
def is_cache_writable() -> bool:
    """Return whether numba has a writable directory for the kernels' compiled code.

    It tries NUMBA_CACHE_DIR, the package's own directory and the user's cache directory.
    """
    try:
        numba.njit(cache=True)(source_digest)  # locates the cache, and compiles nothing
    except RuntimeError:
        return False
    return True


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk if that is possible."""
    # numba's cache misses a change to a callee in another file, after an upgrade too.
    # It names its files by __qualname__, so the digest retires them all together.
    function.__qualname__ += f"_{KERNEL_DIGEST}"
    return numba.njit(cache=is_cache_writable(), nogil=True, _nrt=False, **ARITHMETIC)(function)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _routine(function, **ARITHMETIC)


def small_routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A routine that is always inlined: passing it tuples of arrays costs more than its work."""
    return _routine(function, forceinline=True, **ARITHMETIC)


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """A routine whose sums may be reordered, so that they vectorise."""
    return _routine(function, error_model="numpy", fastmath={"contract", "reassoc"})


def _routine[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    return numba.extending.register_jitable(_nrt=False, **options)(function)


@intrinsic
def doubles(_context: Any, _address: Any) -> Any:
    """An address as a pointer to float64, which can be indexed."""
    pointer = types.CPointer(types.float64)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.int64), generate


@routine
def address_of(array: Any) -> Any:
    return np.int64(array.ctypes.data)


def _call(builder: Any, result: Any, address: Any, arguments: Any) -> Any:
    function = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function.as_pointer()), arguments)


BLOCK_SIGNATURE = types.void(*[types.int64] * 7)


@intrinsic
def call_block(
    _context: Any,
    _block: Any,
    _task: Any,
    _rows: Any,
    _target: Any,
    _first: Any,
    _second: Any,
    _result: Any,
    _adjoint: Any,
) -> Any:
    """Call an operator's block function by its address; see `blocks.py`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _call(builder, ir.VoidType(), arguments[0], arguments[1:])
        return context.get_dummy_value()

    return types.void(types.int64, *BLOCK_SIGNATURE.args), generate


Stream = tuple[int, int]


def stream_of(rng: np.random.Generator) -> Stream:
    """The addresses through which kernels draw from ``rng``, which must outlive their use."""
    interface = rng.bit_generator.ctypes
    return int(np.frombuffer(interface.next_double, np.intp)[0]), interface.state_address


@intrinsic
def uniform(_context: Any, stream: Any) -> Any:
    """The stream's next number in [0, 1)."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function, state = (builder.extract_value(arguments[0], index) for index in (0, 1))
        return _call(builder, ir.DoubleType(), function, [state])

    return types.float64(stream), generate


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(source), generate


@intrinsic
def to_bits(_context: Any, _value: Any) -> Any:
    """The 64 bits of a float, as an integer."""
    return _reinterpret(types.float64, types.int64)


@intrinsic
def from_bits(_context: Any, _bits: Any) -> Any:
    """The float that has these 64 bits."""
    return _reinterpret(types.int64, types.float64)
