"""Sums of products of subtrees: the arithmetic behind the canonical form.

A sum is a run of terms. A term is a coefficient and a row of whole powers, one for each factor.
A factor is a finished subtree, stored once in a pool of nodes. Whatever outgrows the scratch space
sets `failed`, so the work on any tree is bounded.
"""

from typing import NamedTuple

import numpy as np

from erclab.primitives.kernels.jit import Codes, Floats, Integers, routine, small_routine
from erclab.primitives.kernels.tables import CONSTANT, LITERAL

_MAX_POWER = 64
_HASH_BITS = 40

_FACTOR = np.dtype(
    [
        ("start", np.int64),
        ("length", np.int64),
        ("key", np.int64),  # orders factors by length, then by their opcodes
        ("is_sign", np.int64),
        ("sign_of", np.int64),  # the factor whose sign this is, or -1
    ]
)
_STATE = np.dtype(
    [
        (name, np.int64)
        for name in ("terms", "factors", "nodes", "failed", "add", "multiply", "divide", "square")
    ]
)


class Algebra(NamedTuple):
    """Scratch space for rewriting one tree at a time."""

    state: np.ndarray  # one record: how much is in use, and the opcodes to write with
    coefficients: Floats
    powers: Codes  # terms x factors
    keys: Integers  # one a term
    factors: np.ndarray
    order: Integers  # factors by key
    codes: Codes
    constants: Floats

    @classmethod
    def allocate(
        cls, longest: int, max_terms: int, add: int, multiply: int, divide: int, square: int
    ) -> Algebra:
        terms, factors, nodes = longest + 8 * max_terms + 4, longest + 2, 64 * longest + 2048
        return cls(
            np.array([(0, 0, 0, 0, add, multiply, divide, square)], _STATE),
            np.empty(terms),
            np.empty((terms, factors), np.int16),
            np.empty(terms, np.int64),
            np.empty(factors, _FACTOR),
            np.empty(factors, np.int64),
            np.empty(nodes, np.int16),
            np.empty(nodes),
        )


@routine
def mix(digest: int, value: int) -> int:
    """Fold a value into a 64-bit hash."""
    digest = (digest ^ value) * 0x2545F4914F6CDD1D + 0x1B873593
    return digest ^ ((digest >> 29) & 0x7FFFFFFFF)


@small_routine
def put(algebra: Algebra, code: int, constant: float) -> None:
    """Append a node to the pool."""
    state = algebra.state[0]
    algebra.codes[state.nodes], algebra.constants[state.nodes] = code, constant
    if state.nodes + 4 < len(algebra.codes):  # the last three are spare
        state.nodes += 1
    else:
        state.failed = True


@small_routine
def set_term(algebra: Algebra, term: int, coefficient: float, factor: int) -> None:
    """Make a term a multiple of one factor, or a number if ``factor`` is negative."""
    algebra.coefficients[term] = coefficient
    for other in range(algebra.state[0].factors):
        algebra.powers[term, other] = other == factor


@small_routine
def push_term(algebra: Algebra, coefficient: float, factor: int) -> int:
    state = algebra.state[0]
    term = state.terms
    set_term(algebra, term, coefficient, factor)
    if term + 1 < len(algebra.coefficients):
        state.terms += 1
    else:
        state.failed = True
    return term


@small_routine
def swap_terms(algebra: Algebra, one: int, other: int) -> None:
    coefficients, keys, powers = algebra.coefficients, algebra.keys, algebra.powers
    coefficients[one], coefficients[other] = coefficients[other], coefficients[one]
    keys[one], keys[other] = keys[other], keys[one]
    for factor in range(algebra.state[0].factors):
        powers[one, factor], powers[other, factor] = powers[other, factor], powers[one, factor]


@small_routine
def term_key(algebra: Algebra, term: int) -> int:
    """Orders terms by length, then by their opcodes. It is 0 for a number."""
    length = digest = 0
    for factor in range(algebra.state[0].factors):
        power = algebra.powers[term, factor]
        if power:
            length += abs(power) * algebra.factors[factor].length
            digest += mix(algebra.factors[factor].key, power)
    return (length << _HASH_BITS) + (digest & ((1 << _HASH_BITS) - 1))


@small_routine
def is_number(algebra: Algebra, begin: int, end: int) -> bool:
    return end == begin + 1 and term_key(algebra, begin) == 0


@small_routine
def leading_term(algebra: Algebra, begin: int, end: int) -> int:
    """The first term of a sorted sum that is not a number, if it has one."""
    return begin + (end > begin + 1 and term_key(algebra, begin) == 0)


@routine
def collect(algebra: Algebra, source: int, begin: int) -> None:
    """Merge and sort the terms from ``source`` on into the sum that starts at ``begin``."""
    state, coefficients, keys = algebra.state[0], algebra.coefficients, algebra.keys
    end = begin
    for term in range(source, state.terms):
        keys[term] = term_key(algebra, term)
        twin = begin
        while twin < end and not _alike(algebra, twin, term):
            twin += 1
        if twin < end:
            coefficients[twin] += coefficients[term]
        elif coefficients[term] != 0.0:
            swap_terms(algebra, end, term)
            place, end = end, end + 1
            while place > begin and keys[place] < keys[place - 1]:
                swap_terms(algebra, place, place - 1)
                place -= 1
    state.terms = begin
    for term in range(begin, end):
        if coefficients[term] != 0.0:
            swap_terms(algebra, state.terms, term)
            state.terms += 1
    if state.terms == begin:
        push_term(algebra, 0.0, -1)


@small_routine
def _alike(algebra: Algebra, one: int, other: int) -> bool:
    differences = 0
    for factor in range(algebra.state[0].factors):
        differences += algebra.powers[one, factor] != algebra.powers[other, factor]
    return differences == 0


@small_routine
def multiply_terms(algebra: Algebra, one: int, other: int, exponent: int) -> None:
    """Push ``one * other**exponent``, for an exponent of 1 or -1."""
    state, powers = algebra.state[0], algebra.powers
    first, second = algebra.coefficients[one], algebra.coefficients[other]
    term = push_term(algebra, first * second if exponent > 0 else first / second, -1)
    for index in range(state.factors):
        power, factor = powers[one, index] + exponent * powers[other, index], algebra.factors[index]
        if factor.is_sign and power:
            # sign(u)**3 is sign(u), and u * sign(u)**2 is u. u is the earlier factor.
            power = 2 - (power & 1)
            if power == 2 and factor.sign_of >= 0 and powers[term, factor.sign_of] > 0:
                power = 0
        state.failed |= abs(power) > _MAX_POWER
        powers[term, index] = power


@routine
def intern(algebra: Algebra, start: int) -> int:
    """The factor for the nodes written since ``start``, which may be an earlier one."""
    state, codes, constants = algebra.state[0], algebra.codes, algebra.constants
    length, digest = state.nodes - start, 0
    for node in range(start, state.nodes):
        digest = mix(digest, codes[node])
    # Lone inputs keep the order of their columns.
    key = (length << _HASH_BITS) + (codes[start] if length == 1 else digest % (1 << _HASH_BITS))
    for index in range(state.factors):
        if algebra.factors[index].key == key:
            twin, differences = algebra.factors[index].start, 0
            for node in range(length):
                differences += codes[twin + node] != codes[start + node]
                differences += constants[twin + node] != constants[start + node]
            if differences == 0:
                state.nodes = start
                return index
    index = place = state.factors
    factor = algebra.factors[index]
    factor.start, factor.length, factor.key = start, length, key
    factor.is_sign, factor.sign_of = False, -1
    if index + 1 == len(algebra.factors):
        state.failed = True
        return index
    while place and algebra.factors[algebra.order[place - 1]].key > key:
        algebra.order[place] = algebra.order[place - 1]
        place -= 1
    algebra.order[place] = index
    for term in range(state.terms):
        algebra.powers[term, index] = 0
    state.factors += 1
    return index


@routine
def write_sum(algebra: Algebra, begin: int, end: int, fixed: int) -> None:
    """Write a sum to the pool. Each term gets a CONSTANT, but for the term ``fixed``."""
    state = algebra.state[0]
    for term in range(begin, end):
        if term + 1 < end:
            put(algebra, state.add, 0.0)
        above, below = _count_items(algebra, term, 1), _count_items(algebra, term, -1)
        coefficient = algebra.coefficients[term]
        has_number = term != fixed or coefficient != 1.0 or above == 0
        if has_number:
            if above or below:
                put(algebra, state.multiply if above else state.divide, 0.0)
            put(algebra, LITERAL if term == fixed else CONSTANT, coefficient)
        if above and below:
            put(algebra, state.divide, 0.0)
        for side in (1, -1):
            _write_product(algebra, term, side, above if side > 0 else below)


@small_routine
def _count_items(algebra: Algebra, term: int, side: int) -> int:
    """How many operands the numerator (side 1) or denominator (side -1) is written with."""
    state, items = algebra.state[0], 0
    for factor in range(state.factors):
        power = max(0, side * algebra.powers[term, factor])
        items += (power + 1) // 2 if state.square >= 0 else power
    return items


@small_routine
def _write_product(algebra: Algebra, term: int, side: int, items: int) -> None:
    state = algebra.state[0]
    for place in range(state.factors):
        factor = algebra.factors[algebra.order[place]]
        power = side * algebra.powers[term, algebra.order[place]]
        while power > 0 and not state.failed:
            items, power = items - 1, power - 1
            if items:
                put(algebra, state.multiply, 0.0)
            if power and state.square >= 0:
                put(algebra, state.square, 0.0)
                power -= 1
            for node in range(factor.start, factor.start + factor.length):
                put(algebra, algebra.codes[node], algebra.constants[node])
