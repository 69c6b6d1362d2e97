"""Evidence as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from tensorbn.arrays import Array, exportable_pytree
from tensorbn.errors import EvidenceError

_FIELDS = ("codes", "likelihoods", "log_likelihoods")


def _as_array(what: str, values: Any) -> Array:
    if isinstance(values, jax.Array):
        return values
    try:
        if isinstance(values, np.ma.MaskedArray):
            raise TypeError("a mask would be lost")
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"their type is {array.dtype}")
    except jax.errors.TracerArrayConversionError:
        return jax.numpy.asarray(values)
    except (TypeError, ValueError) as error:
        raise EvidenceError(f"{what} must be a plain array of numbers: {error}.") from None
    return array


def _as_codes(what: str, values: Any) -> Array:
    codes = _as_array(what, values)
    if codes.dtype == bool:  # True would be the second state, even where that is "False".
        raise EvidenceError(
            f"{what} must be positions in the variable's states, not booleans. "
            "Convert them to integers, or pass a table, whose cells match by their text."
        )
    return codes


def _as_weights(what: str, values: Any) -> Array:
    labelled = isinstance(values, pd.Series | pd.DataFrame) and not values.axes[-1].equals(
        pd.RangeIndex(values.shape[-1])
    )
    if labelled or isinstance(values, Mapping):
        raise EvidenceError(
            f"{what} cannot be a {type(values).__name__} with labels, which would be ignored. "
            "Pass a list or an array, in the order of the variable's states."
        )
    return _as_array(what, values)


@exportable_pytree
@dataclass(frozen=True, eq=False)
class Likelihood:
    """Soft evidence: one non-negative weight per state, multiplied in as given."""

    weights: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", _as_weights("A likelihood", self.weights))

    def tree_flatten(self) -> tuple[tuple[Array], None]:
        return (self.weights,), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: tuple[Array]) -> Self:
        likelihood = object.__new__(cls)
        likelihood.__dict__["weights"] = leaves[0]
        return likelihood


@exportable_pytree
@dataclass(frozen=True, init=False, eq=False)
class Evidence:
    """The array form of evidence: a pytree of three dicts, each by variable name.

    `codes` have shape (rows,) and hold positions in the variable's states, or -1 for "not
    observed". `likelihoods` and `log_likelihoods` have shape (rows, states). An array without the
    row axis applies to every row, and evidence with no row axis at all is a single case. All that
    is given for one variable is multiplied together. The arrays are not copied.
    """

    codes: dict[str, Array]
    likelihoods: dict[str, Array]
    log_likelihoods: dict[str, Array]

    def __init__(
        self,
        codes: Mapping[str, Any] | None = None,
        likelihoods: Mapping[str, Any] | None = None,
        log_likelihoods: Mapping[str, Any] | None = None,
    ) -> None:
        for field, given in zip(_FIELDS, (codes, likelihoods, log_likelihoods), strict=True):
            if not isinstance(given, Mapping | None):
                raise EvidenceError(f"{field} must be a dict of arrays by variable name.")
            convert = _as_codes if field == "codes" else _as_weights
            self.__dict__[field] = {
                name: convert(f'The {field} of "{name}"', values)
                for name, values in (given or {}).items()
            }
        _ = self.rows  # Checks that the shapes agree.

    @property
    def rows(self) -> int | None:
        """The number of rows, or None for a single case."""
        seen: dict[int, str] = {}
        for field in _FIELDS:
            rank, wanted = (0, "(rows,)") if field == "codes" else (1, "(rows, states)")
            for name, array in getattr(self, field).items():
                if array.ndim == rank + 1:
                    seen.setdefault(array.shape[0], name)
                elif array.ndim != rank:
                    raise EvidenceError(
                        f'The {field} of "{name}" have shape {array.shape}; expected {wanted}.'
                    )
        if len(seen) > 1:
            counts = ", ".join(f'"{name}" has {rows:,}' for rows, name in seen.items())
            raise EvidenceError(f"The evidence arrays differ in their number of rows: {counts}.")
        return next(iter(seen), None)

    def __len__(self) -> int:
        if (rows := self.rows) is None:
            raise TypeError("This evidence is a single case, and has no rows.")
        return rows

    def __getitem__(self, rows: Any) -> "Evidence":
        """Some rows: by a position (a single case), a slice, a mask or an array of positions."""
        len(self)
        if isinstance(rows, str):
            raise TypeError(f'Evidence is indexed by row. For a variable, use .codes["{rows}"].')

        def take(arrays: dict[str, Array], rank: int) -> dict[str, Array]:
            lift = jax.numpy.asarray if isinstance(rows, jax.core.Tracer) else lambda array: array
            return {k: lift(a)[rows] if a.ndim > rank else a for k, a in arrays.items()}

        return Evidence(
            take(self.codes, 0), take(self.likelihoods, 1), take(self.log_likelihoods, 1)
        )

    def tree_flatten(self) -> tuple[tuple[dict[str, Array], ...], None]:
        return (self.codes, self.likelihoods, self.log_likelihoods), None

    @classmethod
    def tree_unflatten(cls, _: None, fields: tuple[dict[str, Array], ...]) -> Self:
        evidence = object.__new__(cls)
        evidence.__dict__.update(zip(_FIELDS, fields, strict=True))
        return evidence
