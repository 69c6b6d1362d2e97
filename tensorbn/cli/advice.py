"""Options in place of Python's names, for the messages that do not use `tensorbn.advice`."""

import re

AS_OPTIONS = {
    "tbn.limits(seconds=math.inf)": "--time-limit inf",
    "try find_gates": "try infer --find-gates",
    "loopy_posterior.": "infer --loopy.",
    "allow more memory": "allow more --memory",
    "Raise memory=": "Raise --memory",
    "damping= takes": "--damping takes",
    "significance= takes": "--significance takes",
    "but max_parents= is": "but --max-parents is",
    "lower max_parents=, fewer required= arcs or fewer bins=.": (
        "lower --max-parents, fewer --require arcs or fewer --bins."
    ),
    "Raise threshold=, or use spanning_forest() for the links alone.": "Raise --threshold.",
    "With folds=": "With --folds",
    "Use learn_network().": "Use --method search.",
}
"""A test fails if the library no longer says one of these."""

_QUOTED_OR_ADVICE = re.compile("|".join(['"[^"]*"', *map(re.escape, AS_OPTIONS)]))


def with_options(message: str) -> str:
    """Return the message for a shell. What is in quotation marks is the user's own, and stays."""
    return _QUOTED_OR_ADVICE.sub(lambda found: AS_OPTIONS.get(found[0], found[0]), message)
