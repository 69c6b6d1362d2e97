"""Derivatives of programs, which are programs again, to any order."""

import math
from collections.abc import Collection, Iterable, Mapping

from tensorbn.program.builder import Builder
from tensorbn.program.program import (
    ROW,
    SHARED,
    UNIT,
    Factor,
    Operation,
    Output,
    Port,
    Program,
    Scope,
    Source,
    Step,
    entries,
)

LOG_TOTAL = "log total"
"""Stands for the result that every program has: ln of the product of its totals."""
ROW_WEIGHTS = "row weights"
"""The argument of a weighted `gradient`."""
_MOST_INDICATED = 32


def derived(port: str, program: Program) -> str:
    """Return the name that a port's tangent or cotangent has in a derivative of `program`."""
    return f"d{program.order + 1} {port}"


def tangent(program: Program, moving: Collection[str]) -> Program:
    """Return the program for the results' tangents, given those of the `moving` arguments."""
    builder = Builder.continuing(program)
    outputs = _without_divisors(builder, program.outputs)
    tangents: dict[int, int] = {}
    for i, value in list(enumerate(builder.values)):
        if isinstance(value, Factor):
            if value.port in moving:
                tangents[i] = builder.factor(_renamed(value, program))
        elif terms := [
            _chain_rule(builder, i, tangents[operand], other, i)
            for operand, other in _sides(value)
            if operand in tangents
        ]:
            tangents[i] = builder.spread(builder.sum(terms, value.scope), value.scope)
    moved = [
        Output(builder.at_level(tangents[value], place.level), _renamed(place, program))
        for value, place, _ in outputs
        if value in tangents
    ]
    shares = [
        builder.step(tangents[total], _reciprocal(builder, total), ())
        for total in program.totals
        if total in tangents
    ]
    if shares:
        moved.append(Output(builder.sum(shares, ()), _scalar(derived(LOG_TOTAL, program))))
    results = {LOG_TOTAL: Port(ROW, 1), **program.results}
    return _finish(program, builder, moved, _ports(program, moving), _ports(program, results))


def transpose(program: Program, linear: Collection[str], given: Collection[str]) -> Program:
    """Return the program for the cotangents of some arguments, given those of some results."""
    builder = Builder.continuing(program)
    seeds = [
        (value, builder.factor(_renamed(place, program)))
        for value, place, _ in _without_divisors(builder, program.outputs)
        if place.port in given
    ]
    outputs, masks = _backward(program, builder, seeds, linear)
    ports = _ports(program, given), _ports(program, linear)
    return _finish(program, builder, outputs, *ports, masks)


def gradient(program: Program, moving: Collection[str], *, weighted: bool) -> Program:
    """Return the program for the gradient of ln of the total, in the same pass as that total.

    If `weighted`, it is the gradient of the rows' sum, with the argument `ROW_WEIGHTS`. Otherwise
    each row gets its own, and the `moving` arguments must differ by row.
    """
    builder = Builder.continuing(program)
    weight = builder.factor(_scalar(ROW_WEIGHTS)) if weighted else UNIT
    seeds = [(t, builder.step(_reciprocal(builder, t), weight, ())) for t in program.totals]
    outputs, masks = _backward(program, builder, seeds, moving)
    arguments = {ROW_WEIGHTS: Port(ROW, 1)} if weighted else {}
    return _finish(program, builder, outputs, arguments, _ports(program, moving), masks)


def _backward(
    program: Program, builder: Builder, seeds: Iterable[tuple[int, int]], ports: Collection[str]
) -> tuple[list[Output], dict[int, int]]:
    """Take adjoints from pairs of a value and its seed back to the factors in some ports.

    Also returns, for each adjoint that is summed over the rows, the value that it belongs to.
    """
    moves: list[bool] = []
    for value in builder.values:
        if isinstance(value, Step):
            moves.append(moves[value.left] or moves[value.right])
        else:
            moves.append(value.port in ports)
    waiting: dict[int, list[int]] = {}
    outputs, masks = [], dict[int, int]()

    def send(position: int, term: int) -> None:
        waiting.setdefault(position, []).append(term)
        if builder.levels[position] == SHARED:  # Two values may share one adjoint.
            masks[term] = position if masks.get(term, position) == position else UNIT

    for position, seed in seeds:
        if moves[position]:
            level = builder.levels[position]
            send(position, builder.step(UNIT, seed, builder.scope(seed), reduced_to=level))
    for i in reversed(range(len(moves))):
        if i not in waiting:
            continue
        value = builder.values[i]
        adjoint = builder.sum(waiting.pop(i), value.scope)
        if isinstance(value, Factor):
            adjoint = builder.at_level(builder.spread(adjoint, value.scope), value.level)
            outputs.append(_placed(builder, adjoint, _renamed(value, program)))
            continue
        for operand, other in _sides(value):
            if moves[operand]:
                send(operand, _chain_rule(builder, i, adjoint, other, operand))
    return outputs, {term: value for term, value in masks.items() if value != UNIT}


def _placed(builder: Builder, adjoint: int, place: Factor) -> Output:
    """Return the output for a factor's adjoint.

    One with picks is scattered by each lane's codes. If those have few joint states, a product with
    their indicators does the same, and far faster.
    """
    choices, size = math.prod(size for *_, size in place.picks), entries(builder.sizes, place.scope)
    if not place.picks or choices > min(_MOST_INDICATED, size):
        return Output(adjoint, place)
    strides, indicators = dict(zip(place.scope, place.strides, strict=True)), []
    for line, stride, states in place.picks:
        strides[variable := builder.variable(states)] = stride
        indicator = Factor(Source.INDICATOR, (variable,), place.level, offset=line)
        indicators.append(builder.factor(indicator))
    axes = tuple(sorted(strides, key=strides.__getitem__, reverse=True))
    summed = builder.step(adjoint, builder.product(indicators), axes, reduced_to=SHARED)
    return Output(summed, Factor(Source.PORT, axes, SHARED, place.port, place.offset))


def _chain_rule(builder: Builder, position: int, change: int, other: int, like: int) -> int:
    """Multiply a tangent or an adjoint by a step's derivative by the operand that is not `other`.

    The result is reduced to the scope and the level of the value `like`.
    """
    step, levels = builder.values[position], builder.levels
    assert isinstance(step, Step)
    scope, computed_at = builder.scope(like), max(levels[step.left], levels[step.right])
    if step.operation is Operation.RECIPROCAL:
        # In this order, because the square of a reciprocal may overflow.
        change = builder.contract(change, position, scope)
        change, other = builder.contract(change, builder.literal((), -1), scope), position
    elif step.operation is Operation.ADD:
        other = UNIT
    else:
        assert step.operation is Operation.SUM, "A maximum is not differentiated."
    if levels[like] == computed_at:
        return builder.contract(change, other, scope)
    if levels[other] < computed_at:
        change = builder.at_level(change, computed_at)
    return builder.contract(change, other, scope, levels[like])


def _sides(step: Step) -> tuple[tuple[int, int], ...]:
    return (step.left, step.right), (step.right, step.left)


def _reciprocal(builder: Builder, value: int) -> int:
    scope: Scope = builder.scope(value)
    return value and builder.step(UNIT, value, scope, Operation.RECIPROCAL)


def _without_divisors(builder: Builder, outputs: Iterable[Output]) -> list[Output]:
    return [
        Output(builder.step(value, _reciprocal(builder, divisor), builder.scope(value)), place)
        for value, place, divisor in outputs
    ]


def _scalar(port: str) -> Factor:
    return Factor(Source.PORT, (), ROW, port)


def _renamed(factor: Factor, program: Program) -> Factor:
    return factor._replace(port=derived(factor.port, program))


def _ports(program: Program, names: Iterable[str]) -> dict[str, Port]:
    every = {LOG_TOTAL: Port(ROW, 1), **program.arguments, **program.results}
    return {derived(name, program): every[name] for name in names}


def _finish(
    program: Program,
    builder: Builder,
    outputs: Iterable[Output],
    arguments: Mapping[str, Port],
    results: Mapping[str, Port],
    masks: Mapping[int, int] | None = None,
) -> Program:
    """The totals and the margins stay, because they give each row its status."""
    return builder.extend(
        program,
        outputs=tuple(outputs),
        arguments={**program.arguments, **arguments},
        results=results,
        masks=masks or {},
        order=program.order + 1,
    )
