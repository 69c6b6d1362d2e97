"""A circuit as a stage: from ports to its inputs, and from its buffer to ports."""

from typing import Any

import numpy as np

from tensorbn import costs
from tensorbn.arrays import namespace
from tensorbn.backends.circuit.expand import Circuit
from tensorbn.backends.circuit.levels import Levels
from tensorbn.backends.circuit.loop import TileLoop
from tensorbn.backends.numbers import Linear, Numbers, concatenate, take
from tensorbn.backends.stage import Ports, indicator
from tensorbn.program.program import CODES


class CircuitStage:
    """Runs on NumPy or in JAX, as its `runner` does."""

    def __init__(
        self, circuit: Circuit, runner: Levels | TileLoop, numbers: Numbers, dtype: Any = np.float64
    ) -> None:
        self.runner, self.numbers, self.dtype = runner, numbers, dtype
        self._inputs = circuit.lines, circuit.states[:, None], circuit.reads
        self._literals, self._shared, self._orders = circuit[-3:]
        self._has_lane_sums, price = circuit.sums.lane_sums > 0, runner.price
        time, memory = (1, 1) if numbers is Linear else (costs.SCALED_TIME, costs.SCALED_MEMORY / 2)
        written = sum(map(len, circuit.sums.results.values()))
        self.price = price._replace(
            call=time * price.call,
            lane=time * price.lane,
            lane_bytes=memory * (price.lane_bytes + 8 * (circuit.sums.first + written)),
        )

    def prepare(self, shared: Ports) -> Any:
        numbers = self.numbers
        tables = [shared[port][:length, 0] for port, length in self._shared.items()]
        constants = concatenate(numbers, [numbers.of(self._literals.astype(self.dtype)), *tables])
        whole = {port: shared[port] for port in self._inputs[2] if port in shared}
        return self.runner.prepare(numbers, constants), self._inputs, self._orders, whole

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        prepared, (lines, states, reads), orders, whole = constants
        numbers, codes, ports = self.numbers, ports[CODES], whole | ports
        xp, dtype = namespace(codes), self.dtype
        pieces = [xp.ones((2, codes.shape[1]), dtype) * xp.arange(2, dtype=dtype)[:, None]]
        if len(lines):
            pieces.append(indicator(take(Linear, codes, lines), states, dtype))
        pieces = [numbers.of(piece) for piece in pieces]
        pieces += [take(numbers, ports[port], reads[port]) for port in self._inputs[2]]
        results, buffer, lane_sums = self.runner.fill(
            numbers, prepared, concatenate(numbers, pieces)
        )
        written = {port: take(numbers, buffer, slots) for port, slots in results.items()}
        for port, order in orders.items():
            sums = [numbers.sum(written[port], 1)] * bool(written[port].shape[0])
            sums += [lane_sums] * self._has_lane_sums
            written[port] = take(numbers, concatenate(numbers, sums), order)[:, None]
        return written
