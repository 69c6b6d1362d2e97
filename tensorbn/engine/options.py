"""The backends that could run a plan for concrete rows, each with its price."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.backends.arc_consistency import PossibleStates
from tensorbn.backends.backend import Backend, NumpyCircuit, NumpyEinsum, NumpyNarrowed, Xla
from tensorbn.backends.narrowed import MOST_ROWS, Narrowed
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.backends.stage import Price
from tensorbn.engine.history import Usage
from tensorbn.engine.plans import MOST_EFFORT, Planned
from tensorbn.evidence.signature import rows_of
from tensorbn.model.factor_graph import Potential
from tensorbn.model.model import Model
from tensorbn.model.table import Table
from tensorbn.planner.problem import Goal
from tensorbn.program.program import ROW, Program, Scope
from tensorbn.program.stages import Segment, Stages, stages_of
from tensorbn.runtime.cache import remember
from tensorbn.runtime.estimate import Estimate
from tensorbn.runtime.host import host_estimate, threads_of
from tensorbn.runtime.settings import Settings
from tensorbn.runtime.xla import can_compile, is_cpu, local_mesh

if TYPE_CHECKING:
    from tensorbn.engine.chooser import Call

_WIDE_TERMS = 2e6
"""From here on, ten rows are worth a look at what their own evidence removes."""
_NARROWING_BYTES = 2**26
_ROWS_FOR_ALL_DEVICES = 128
_GPU_LANES = 2**8, 2**12, 2**16


class Option(NamedTuple):
    backend: Backend
    mesh: Mesh | None
    """None on NumPy."""
    seconds: float
    """For the call's rows, once it is built."""
    build_seconds: float
    all_seconds: float
    """Building it, this call, and the calls that are expected to follow."""
    hoped_saving: float = 0.0
    """The seconds that zeros might take off that. Only building it can tell."""

    @property
    def build_share(self) -> float:
        """This call's part of the building."""
        return self.build_seconds * self.seconds / (self.all_seconds - self.build_seconds)


def staged(program: Program, backend: Backend) -> Stages:
    """Return a program's stages as a backend wants them."""
    return remember(stages_of, program, backend.wide_terms(program))


def options_for(call: "Call", plan: Planned, usage: Usage) -> tuple[list[Option], float]:
    """Return the options that fit in memory, and the least time that any backend could take."""
    numbers, memory, rows = call.numbers, call.memory, call.expected
    calls = costs.EXPECTED_CALLS_PER_PAST_CALL * usage.calls
    usual = usage.rows / usage.calls if usage.calls else rows
    on_numpy = plan.on_numpy(numbers)
    once = on_numpy.once.call + on_numpy.once.lane
    options: dict[Any, Option] = {}

    def offer(
        backend: Backend, mesh: Mesh | None, estimate: Estimate, build: float, hope: float = 0
    ) -> float:
        if estimate.least_bytes > memory:
            return np.inf
        threads = threads_of(mesh)
        seconds = estimate.seconds(rows, plan.room, threads)
        later = seconds if usual == rows else estimate.seconds(usual, plan.room, threads)
        total = seconds + calls * later
        options[backend, mesh] = Option(backend, mesh, seconds, build, build + total, hope * total)
        return seconds

    least = offer(NumpyEinsum(), None, on_numpy, 0)
    for (backend, mesh), executable in usage.built.items():
        if type(backend) is NumpyCircuit:
            offer(backend, mesh, executable.estimate, 0)
    stake = options[NumpyEinsum(), None].all_seconds
    if _may_narrow(call, plan):
        backend, estimate = _narrowed(call, plan)
        least = min(least, offer(backend, None, estimate, 0))
    if not usage.built.keys() & {(NumpyCircuit(), None)} and stake > plan.planning_seconds:
        estimate = _estimate(plan, NumpyCircuit(), numbers, None)
        offer(NumpyCircuit(), None, estimate, estimate.build)
    forced, refused = call.settings.lowering, once + least > call.settings.seconds
    compiled = any(mesh is not None for _, mesh in usage.built)
    if (forced or refused or compiled or stake > costs.COMPILE_SECONDS) and can_compile():
        backend, mesh = _xla(call, plan, rows)
        estimate = _estimate(plan, backend, numbers, mesh)
        if refused and estimate.least_bytes <= memory:
            least = min(least, estimate.seconds(rows, memory, threads_of(mesh)))
        on_host = dict(options)
        for candidate in {(backend, mesh), _xla(call, plan, max(usual, rows))}:
            if executable := usage.built.get(candidate):
                offer(*candidate, executable.estimate, 0)
            else:
                estimate = _estimate(plan, candidate[0], numbers, candidate[1])
                is_circuit = backend.wide_terms(plan.program) == np.inf and not backend.gpu
                hope = 1 - min(plan.density, 1) ** 2 if is_circuit and not forced else 0
                offer(*candidate, estimate, estimate.build + _searching_seconds(plan), hope)
        if forced and len(options) > len(on_host):
            options = {key: option for key, option in options.items() if key not in on_host}
    return list(options.values()), once + least


def _searching_seconds(plan: Planned) -> float:
    """Return the time of the longer search for an order that compiled code gets."""
    if plan.effort == MOST_EFFORT:
        return 0
    annealing = plan.clique_entries * MOST_EFFORT * costs.EINSUM_TERM_SECONDS
    return 3 * plan.planning_seconds + min(annealing, costs.LONGEST_SEARCH_SECONDS)


def _estimate(plan: Planned, backend: Backend, numbers: Numbers, mesh: Mesh | None) -> Estimate:
    return remember(_new_estimate, plan, backend, numbers, mesh)


def _new_estimate(plan: Planned, backend: Backend, numbers: Numbers, mesh: Mesh | None) -> Estimate:
    wide = backend.wide_terms(plan.program) < np.inf
    stages = staged(plan.program, backend) if wide else plan.stages

    def price(segment: Segment) -> Price:
        return backend.price(segment, numbers, plan.density)

    return host_estimate(stages, numbers, mesh, plan.room, price)


def xla_for(lanes: float, settings: Settings, memory: int) -> tuple[Xla, Mesh]:
    """Return the backend that all numbers of lanes near this one share, and its devices."""
    mesh = local_mesh(one_device=lanes < _ROWS_FOR_ALL_DEVICES)
    gpu = settings.lowering == "gpu" if settings.lowering else not is_cpu(mesh)
    if gpu:
        most = next((own for own in _GPU_LANES if lanes <= 2 * own * mesh.size), _GPU_LANES[-1])
    else:
        most = 1 if lanes < 8 else 256
    return Xla(gpu, most, np.dtype(settings.precision).type, memory), mesh


def _xla(call: "Call", plan: Planned, rows: float) -> tuple[Xla, Mesh]:
    # In float32, only a row's own total tells of underflow: not a slice's, nor a utility's.
    exact = call.numbers is not Linear or plan.cutset or call.question.goal.has_utilities
    settings = call.settings._replace(precision="float64") if exact else call.settings
    return xla_for(min(rows * plan.slices, 2**62), settings, call.memory)


def _may_narrow(call: "Call", plan: Planned) -> bool:
    question, terms = call.question, plan.row_work // plan.slices
    if question.goal is not Goal.POSTERIOR or question.slopes or call.numbers is not Linear:
        return False
    if terms <= _WIDE_TERMS or plan.row_work * call.expected <= 10 * _WIDE_TERMS:
        return False
    roomy = 2 * plan.least_bytes(Linear) + _NARROWING_BYTES <= call.memory
    return roomy and not plan.program.margins


def _narrowed(call: "Call", plan: Planned) -> tuple[Backend, Estimate]:
    """Price narrowing by what it leaves of the first rows."""
    model, coded, signature = call.model, plan.factors.coded, plan.task.signature
    key = model.structure, remember(_zeros, model, key=(model.structure, model.digest)), coded
    backend = NumpyNarrowed(remember(_possible_states, model, coded, key=key))
    codes = rows_of(model.structure, call.block.take(slice(MOST_ROWS)), signature)[0].codes
    sizes = np.array([model.structure.sizes[v] for v in coded[len(codes) :]], int)[:, None]
    codes = np.concatenate([codes, np.arange(codes.shape[1]) % sizes])

    def price(segment: Segment) -> Price:
        if not segment.wide or segment.level < ROW + len(plan.program.slices):
            return backend.price(segment, Linear, 1)
        stage = remember(Narrowed, segment, backend.possible)
        return stage.price._replace(lane=stage.seconds(codes))

    return backend, host_estimate(staged(plan.program, backend), Linear, None, call.memory, price)


def _zeros(model: Model) -> bytes:
    return np.packbits(model.parameters == 0).tobytes()


def _possible_states(model: Model, coded: Scope) -> PossibleStates:
    structure = model.structure
    tables = (
        ((*parents, node) if structure.sizes[node] else parents, model.node(node).table())
        for node, parents in enumerate(structure.parents)
        if issubclass(structure.families[node].kind, Table | Potential)
    )
    return PossibleStates(structure.sizes, coded, tables)
