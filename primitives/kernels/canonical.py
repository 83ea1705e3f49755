"""Rewrite a tree as ``a + b*U + c*V + ...``, with a constant wherever one can be identified.

The values stay the same. Sums and products are flattened and sorted, like terms merge, numbers
fold, and a scale that can move outwards does. So trees that differ only in their constants, their
order or their units get the same opcodes, and the search fits that form once.
"""

import math

from erclab.primitives.kernels.algebra import (
    Algebra,
    collect,
    intern,
    is_number,
    leading_term,
    mix,
    multiply_terms,
    push_term,
    put,
    set_term,
    swap_terms,
    term_key,
    write_sum,
)
from erclab.primitives.kernels.blocks import VALUES
from erclab.primitives.kernels.jit import (
    Integers,
    address_of,
    call_block,
    kernel,
    routine,
    small_routine,
)
from erclab.primitives.kernels.tables import (
    ADD,
    DIVIDE,
    EXPONENTIAL,
    LITERAL,
    LOGARITHM,
    MULTIPLY,
    POWER,
    SIGN,
    SQUARE,
    SUBTRACT,
    Opcodes,
    Trees,
)


@kernel
def rewrite(
    opcodes: Opcodes,
    trees: Trees,
    max_terms: int,
    max_length: int,
    algebra: Algebra,
    sums: Integers,
    out: Trees,
    forms: Integers,
) -> None:
    """Write each tree's canonical form to ``out``, and a hash of its opcodes to ``forms``.

    Products of sums are multiplied out while that gives at most ``max_terms`` terms. A form that
    cannot be written in ``max_length`` nodes comes out empty.
    """
    state = algebra.state[0]
    for tree in range(len(forms)):
        state.terms = state.factors = state.nodes = state.failed = top = 0
        for node in range(trees.starts[tree + 1] - 1, trees.starts[tree] - 1, -1):
            code = int(trees.codes[node])
            arity, role = opcodes[code].arity, opcodes[code].role
            if arity == 0:
                sums[top] = state.terms
                _push_leaf(algebra, code, trees.constants[node])
            else:
                # The first operand is the later sum, from `middle` on.
                middle, top = sums[top - 1], top - arity
                if role in (ADD, SUBTRACT):
                    _divide(algebra, sums[top], middle, 1.0 if role == ADD else -1.0)
                    collect(algebra, sums[top], sums[top])
                elif role in (MULTIPLY, DIVIDE, SQUARE):
                    _multiply(algebra, sums[top], middle, -1 if role == DIVIDE else 1, max_terms)
                else:
                    _apply(opcodes, algebra, code, sums[top], middle)
            top += 1
            if state.failed:
                break
        if term_key(algebra, 0):
            for term in range(push_term(algebra, 0.0, -1), 0, -1):
                swap_terms(algebra, term, term - 1)
        start = state.nodes
        write_sum(algebra, 0, state.terms, -1)
        length = 0 if state.failed or state.nodes - start > max_length else state.nodes - start
        end, form = out.starts[tree], 0
        for node in range(length):
            out.codes[end + node] = algebra.codes[start + node]
            out.constants[end + node] = algebra.constants[start + node]
            form = mix(form, algebra.codes[start + node])
        out.starts[tree + 1], forms[tree] = end + length, form


@small_routine
def _push_leaf(algebra: Algebra, code: int, constant: float) -> None:
    factor = -1
    if code > LITERAL:
        start, constant = algebra.state[0].nodes, 1.0
        put(algebra, code, 0.0)
        factor = intern(algebra, start)
    push_term(algebra, constant, factor)


@small_routine
def _divide(algebra: Algebra, begin: int, end: int, divisor: float) -> None:
    for term in range(begin, end):
        algebra.coefficients[term] /= divisor


@small_routine
def _multiply(algebra: Algebra, low: int, middle: int, exponent: int, max_terms: int) -> None:
    """Replace the two top sums by their product or ratio; if they are one sum, by its square."""
    end = algebra.state[0].terms
    first_end, second_end = end, end if middle == low else middle
    second_terms = second_end - low if exponent > 0 else 1
    distribute = (
        is_number(algebra, middle, first_end)
        or is_number(algebra, low, second_end)
        or (first_end - middle) * second_terms <= max_terms
    )
    if exponent < 0 or not distribute:
        second_end = _as_one_term(algebra, low, second_end)
    if not distribute:
        first_end = second_end if middle == low else _as_one_term(algebra, middle, first_end)
    for one in range(middle, first_end):
        for other in range(low, second_end):
            multiply_terms(algebra, one, other, exponent)
    collect(algebra, end, low)


@routine
def _as_one_term(algebra: Algebra, begin: int, end: int) -> int:
    """Turn ``k*U + m*V`` into the one term ``k * (U + m/k*V)``, and return its end."""
    if end > begin + 1:
        lead, start = leading_term(algebra, begin, end), algebra.state[0].nodes
        scale = algebra.coefficients[lead]
        _divide(algebra, begin, end, scale)
        write_sum(algebra, begin, end, lead)
        set_term(algebra, begin, scale, intern(algebra, start))
    return begin + 1


@small_routine
def _apply(opcodes: Opcodes, algebra: Algebra, code: int, low: int, middle: int) -> None:
    """Replace an operator's operands by its result: a number, or a multiple of a new factor."""
    opcode, state, coefficients = opcodes[code], algebra.state[0], algebra.coefficients
    end, start = state.terms, state.nodes
    second_is_number = opcode.arity == 1 or is_number(algebra, low, middle)
    if second_is_number and is_number(algebra, middle, end):
        state.terms = low
        push_term(
            algebra, _value(opcode.block, coefficients[middle], coefficients[low], algebra), -1
        )
        return
    scale, shift, begin = 1.0, 0.0, middle
    lead = leading_term(algebra, middle, end)
    size = abs(coefficients[lead])
    if opcode.parity and coefficients[lead] < 0:
        scale = opcode.parity
        _divide(algebra, middle, end, -1.0)
    degree = coefficients[low] if opcode.role == POWER and second_is_number else opcode.degree
    scale_moves_out = size > 0 and (opcode.role == LOGARITHM or not math.isnan(degree))
    if scale_moves_out:
        _divide(algebra, middle if opcode.role == POWER else low, end, size)
        if opcode.role == LOGARITHM:
            # Never quite 0, which would drop the term and with it a parameter.
            shift = _value(opcode.block, size, size, algebra) + 1e-300
        else:
            scale *= size**degree
    elif opcode.role == EXPONENTIAL and lead > middle:
        scale, begin = _value(opcode.block, coefficients[middle], 0.0, algebra), lead
    put(algebra, code, 0.0)
    write_sum(algebra, begin, end, lead if scale_moves_out else -1)
    write_sum(algebra, low, middle, -1)
    factor = intern(algebra, start)
    if opcode.role == SIGN:
        algebra.factors[factor].is_sign = True
        for other in range(factor):
            is_operand = algebra.factors[other].length == algebra.factors[factor].length - 1
            if is_operand and algebra.powers[middle, other] == 1:
                algebra.factors[factor].sign_of = other
    state.terms = low
    push_term(algebra, scale, factor)
    push_term(algebra, shift, -1)
    collect(algebra, low, low)


@routine
def _value(block: int, first: float, second: float, algebra: Algebra) -> float:
    """An operator's value at some numbers, worked out in the unused end of the pool."""
    spare = algebra.constants[-3:]
    spare[0], spare[1] = first, second
    address = address_of(spare)
    call_block(block, VALUES, 1, address + 16, address, address + 8, 0, 0)
    return spare[2]
