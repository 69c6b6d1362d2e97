"""The loop of a fit. Each pass over the rows serves all the restarts that are still moving."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from tensorbn.errors import ModelError
from tensorbn.learn.parameters.checkpoint import Checkpoint
from tensorbn.learn.parameters.methods import Method
from tensorbn.learn.parameters.objective import Objective
from tensorbn.learn.parameters.processes import Processes
from tensorbn.learn.parameters.restart import Restart
from tensorbn.progress import progress_bar


@dataclass(frozen=True)
class Search:
    objective: Objective
    method: Method
    prior: np.ndarray
    """A count for each entry."""
    least_gain: float
    counted: bool
    """Whether the first iteration reaches the optimum."""
    processes: Processes

    def has_converged(self, restart: Restart) -> bool:
        exact = self.counted and len(restart.values) > 1
        return exact or bool(restart.calm >= self.method.patience)

    def run(
        self, restarts: list[Restart], most: int, saver: Checkpoint | None, progress: bool | None
    ) -> bool:
        """Move the restarts for at most so many iterations. False if a row is impossible."""
        method, prior = self.method, self.prior
        with progress_bar(most, "iterations", self.processes.leading and progress) as bar:
            while moving := [
                r for r in restarts if len(r.values) <= most and not self.has_converged(r)
            ]:
                trials = [method.entries(restart.state) for restart in moving]
                found = self.processes.total(self.objective(trials))
                for restart, tried, own in zip(moving, trials, found, strict=True):
                    counts, value = own[:-1], own[-1] if np.isfinite(own).all() else -np.inf
                    if value == -np.inf and not len(restart.values):
                        return False
                    if value == -np.inf and not method.climbs:
                        raise ModelError(
                            f"The fit diverged in iteration {len(restart.values)}. Take shorter "
                            "steps, or set a prior."
                        )
                    objective = value + xlogy(prior, tried).sum() if prior.any() else value
                    restart.record(method, tried, counts + prior, value, objective, self.least_gain)
                if saver:
                    saver.save(restarts)
                if not bar.disable:
                    best = max(restarts, key=lambda restart: restart.objective)
                    bar.set_postfix_str(f"objective {best.values[-1]:,.10g}", refresh=False)
                    bar.update(len(moving[0].values) - 1 - bar.n)
        if saver:
            saver.save(restarts, now=True)
        return True
