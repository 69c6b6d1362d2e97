"""A program as one JAX primitive, whose derivatives are the same primitive on derived programs.

So JAX never differentiates a loop over tiles, which would cost up to a hundred forward passes.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir
from jax.sharding import AxisType, PartitionSpec

from tensorbn.arrays import Array
from tensorbn.backends.stage import Ports
from tensorbn.program.derivatives import LOG_TOTAL, derived, gradient, tangent, transpose
from tensorbn.program.program import ROW
from tensorbn.runtime.cache import remember
from tensorbn.runtime.traced import Function, run
from tensorbn.runtime.xla import own_settings, usual_promotion

_primitive = Primitive("tensorbn")
_primitive.multiple_results = True


def call(function: Function, arguments: Mapping[str, Array]) -> Ports:
    """Return a function's results. They have no derivatives by codes or logarithms."""
    arrays = [arguments[name] for name in function.arguments]
    if AxisType.Manual in jax.sharding.get_abstract_mesh().axis_types:
        # Under `shard_map`, all must vary between devices if any does. Adding zero makes them.
        zero: Array = sum(jnp.zeros_like(array, jnp.int8, ()) for array in arrays)
        arrays = [array + zero.astype(array.dtype) for array in arrays]
    return dict(zip(function.results, _primitive.bind(*arrays, function=function), strict=True))


def _jitted(function: Function) -> Any:
    return jax.jit(partial(_primitive.bind, function=function))


def _run(*arrays: Array, function: Function) -> list[Array]:
    with jax.disable_jit(False):
        return remember(_jitted, function)(*arrays)


def _lower(gpu: bool, context: Any, *values: Any, function: Function) -> Any:
    """The platform is chosen here, so that code for another device can be made ahead of time."""
    gpu = gpu if function.lowering is None else function.lowering == "gpu"

    def plain(avals: Sequence[Any]) -> list[Any]:
        """Without what they say of a mesh, so that no loop has to keep that the same."""
        return [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in avals]

    context = context.replace(avals_in=plain(context.avals_in), avals_out=plain(context.avals_out))
    # A symbolic number of rows has the caller's integer type, and the code below has 64 bits.
    int64 = ir.RankedTensorType.get((), ir.IntegerType.get_signless(64))
    sizes = [stablehlo.convert(int64, size) for size in context.dim_var_values]
    context = context.replace(dim_var_values=sizes)
    with own_settings():
        return mlir.lower_fun(partial(run, function, gpu))(context, *values)


def _shapes(*avals: Any, function: Function) -> list:
    rows, like = avals[0].shape[1], avals[-1]
    whole = like.sharding.update(spec=PartitionSpec(None, None))
    return [
        like.update(shape=(port.size, rows if port.level else 1), weak_type=False, sharding=whole)
        for port in function.results.values()
    ]


@usual_promotion()
def _jvp(
    primals: Sequence[Array], tangents: Sequence[Array], *, function: Function
) -> tuple[list[Array], list[Array]]:
    program, arguments = function.program, dict(zip(function.arguments, primals, strict=True))
    changes = {
        name: change
        for name, change in zip(function.arguments, tangents, strict=True)
        if type(change) is not ad.Zero and name in program.arguments
    }
    if not program.outputs and all(program.arguments[name].level == ROW for name in changes):
        # Each row's own gradient is no larger than its evidence, and saves a second forward pass.
        slopes = call(function.derive(gradient, tuple(changes), weighted=False), arguments)
        terms = (change * slopes[derived(name, program)] for name, change in changes.items())
        moved = sum(
            (term.sum(0, keepdims=True) for term in terms), jnp.zeros_like(slopes[LOG_TOTAL])
        )
        shapes = _shapes(*map(jax.typeof, primals), function=function)[1:]
        blanks = [ad.zeros_like_aval(shape) for shape in shapes]
        return [slopes[LOG_TOTAL], *blanks], [moved, *map(ad.Zero, shapes)]
    given = arguments | {derived(name, program): change for name, change in changes.items()}
    moved = call(function.derive(tangent, tuple(changes)), given)
    results = call(function, arguments)
    return list(results.values()), [moved[derived(name, program)] for name in results]


@usual_promotion()
def _transpose(cotangents: Sequence[Array], *arrays: Array, function: Function) -> list[Array]:
    program, arguments = function.program, dict(zip(function.arguments, arrays, strict=True))
    linear = tuple(name for name, array in arguments.items() if ad.is_undefined_primal(array))
    pairs = zip(function.results, cotangents, strict=True)
    given = {name: array for name, array in pairs if type(array) is not ad.Zero}
    arguments |= {name: ad.zeros_like_aval(arguments[name].aval) for name in linear}  # Not read.
    arguments |= {derived(name, program): array for name, array in given.items()}
    found = call(function.derive(transpose, linear, tuple(given)), arguments)
    return [
        found[derived(name, program)] if name in linear else None for name in function.arguments
    ]


def _batch(
    arrays: Sequence[Array], axes: Sequence[int | None], *, function: Function
) -> tuple[list[Array], list[int]]:
    """A batch of rows is more rows. A batch of anything that the rows share is a loop."""
    ports, arguments = function.arguments, dict(zip(function.arguments, arrays, strict=True))
    batched = {
        name: jnp.moveaxis(arguments[name], axis, 0)
        for name, axis in zip(ports, axes, strict=True)
        if axis is not None
    }

    def bind(changed: Ports) -> list[Array]:
        return _primitive.bind(*(arguments | changed).values(), function=function)

    if not all(
        port.level for port in [*map(ports.__getitem__, batched), *function.results.values()]
    ):
        return lax.map(bind, batched), [0] * len(function.results)
    count, _, rows = next(iter(batched.values())).shape

    def joined(name: str) -> Array:
        stack = batched.get(name)
        if stack is None:
            stack = jnp.broadcast_to(arguments[name], (count, *arguments[name].shape))
        return stack.swapaxes(0, 1).reshape(stack.shape[1], count * rows)

    results = bind({name: joined(name) for name, port in ports.items() if port.level})
    return [array.reshape(len(array), count, rows) for array in results], [1] * len(results)


_primitive.def_impl(_run)
_primitive.def_abstract_eval(_shapes)
mlir.register_lowering(_primitive, partial(_lower, True))
mlir.register_lowering(_primitive, partial(_lower, False), platform="cpu")
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
