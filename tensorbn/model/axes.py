"""Which state of a parent each position along a node's axis stands for.

A node is made before it knows its parents' states. It notes what it was told of each axis, and the
model that it joins puts the numbers in the order of those states.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.model.labels import GAP, Labels, fold, listing

_ABSENT = frozenset(
    {"no", "n", "not", "false", "f", "absent", "off", "0", "0.0", "none", "negative", "neg"}
)
_NEGATION = re.compile(r"(?:not|non|no)[ _-]?")
_PAIRED = {"n": "y", "f": "t", "normal": "abnormal", "nein": "ja", "non": "oui"}
"""Each of these says "absent" only beside its opposite: "f" stands beside "m" too."""


def ends_absent(states: Sequence[str]) -> bool:
    """Return whether the labels plainly say that the last state, not the first, is "absent"."""
    first, last = fold(states[0]), fold(states[-1])
    if (negation := _NEGATION.match(last)) and last[negation.end() :] == first:
        return True
    if last in _PAIRED:
        return first == _PAIRED[last]
    return last in _ABSENT and first not in _ABSENT and not first.startswith("-")


def code_of(label: object, states: tuple[str, ...], where: str) -> int:
    """Return the position of a label among the states. `where` begins the error."""
    if isinstance(label, str) and label in states:
        return states.index(label)
    try:
        if (code := Labels(states).code(label)) == GAP:
            raise EvidenceError(f"a label is missing. The states are {listing(states)}.")
    except EvidenceError as error:
        raise ModelError(f"{where}: {error}") from None
    return code


@dataclass(frozen=True)
class Headed:
    """An axis that came with labels, as those of a DataFrame do."""

    labels: tuple[Hashable, ...]

    @property
    def is_default(self) -> bool:
        """Whether the labels are only pandas' own 0, 1, ..."""
        return all(type(label) is int and label == at for at, label in enumerate(self.labels))

    def order(
        self, node: str, variable: str, states: tuple[str, ...], *, partial: bool = False
    ) -> list[int] | None:
        """Return the position of each state's numbers, or None to leave them as they are.

        If the axis may be `partial`, a state without a label gets the position -1.
        """
        where = f'Node "{node}", in the labels for "{variable}"'
        try:
            found = {code_of(label, states, where): at for at, label in enumerate(self.labels)}
            if len(found) < len(self.labels):
                raise ModelError(f"{where}: two of them are the same state.")
            if len(found) < len(states) and (self.is_default or not partial):
                missing = [state for code, state in enumerate(states) if code not in found]
                raise ModelError(f"{where}: there is none for {listing(missing)}.")
        except ModelError as error:
            if self.is_default:
                return None
            raise ModelError(f"{error} To go by position instead, pass .to_numpy().") from None
        return [found.get(code, -1) for code in range(len(states))]


@dataclass(frozen=True)
class Switched:
    """The axis of a cause that was given one number: its second position is the active state."""

    active: Hashable = None
    """That state's label, or None if nobody has said."""

    def order(self, node: str, variable: str, states: tuple[str, ...]) -> list[int] | None:
        """Return the position of each state's numbers, or None to leave them as they are."""
        if self.active is not None:
            code = code_of(self.active, states, f'Gate "{node}", active= for "{variable}"')
            return [int(state == code) for state in range(len(states))]
        if len(states) == 2 and ends_absent(states):
            raise ModelError(
                f'Gate "{node}" would take the second state of "{variable}" as the one in which '
                f'that cause is present, but that is "{states[1]}". Say which it is, as in '
                f'active={{"{variable}": "{states[0]}"}}.'
            )
        return None


@dataclass(frozen=True)
class Inherited:
    """An axis of a node that was taken from a model, in which its parent had these states."""

    states: tuple[str, ...]

    def order(self, node: str, variable: str, states: tuple[str, ...]) -> list[int] | None:
        """Follow states that have moved. States that are only renamed keep their numbers."""
        if len(states) != len(self.states):
            return None  # The node's own check names the two sizes.
        labels = Labels(tuple(self.states))
        found = [_code_or_none(labels, state) for state in states]
        if None not in found and len(set(found)) == len(found):
            return [code for code in found if code is not None]
        turned = (ends_absent(states) and ends_absent(self.states[::-1])) or (
            ends_absent(self.states) and ends_absent(states[::-1])
        )
        if turned or any(code not in (at, None) for at, code in enumerate(found)):
            raise ModelError(
                f'Node "{node}" has numbers for the states {listing(self.states)} of "{variable}", '
                f"which now has {listing(states)}. They seem both renamed and moved. Do one at a "
                f'time, or give "{node}" anew.'
            )
        return None


def _code_or_none(labels: Labels, state: str) -> int | None:
    try:
        return labels.code(state)
    except EvidenceError:
        return None


Axis: TypeAlias = Headed | Switched | Inherited | None
"""None is an axis without labels, which goes by position."""
