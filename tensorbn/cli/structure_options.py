"""The options by which `learn` and `score` choose a learner of structure, and `fit` its bins."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import tensorbn as tbn
from tensorbn.cli.options import refuse

if TYPE_CHECKING:
    import pandas as pd

_PANEL = "Structure"


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=_PANEL, show_default=False, **settings)


Method = Annotated[
    Literal["polytree", "search", "hill", "pc"] | None,
    _option(
        help="A polytree (the default), or any graph: by a search over orders, hill climbing or "
        "the PC algorithm."
    ),
]
Score = Annotated[
    Literal["bic", "bdeu", "aic"] | None, _option(help="What a search raises. BIC by default.")
]
Required = Annotated[
    list[str] | None, _option("--require", metavar="PARENT:CHILD", help="An arc. Repeatable.")
]
Forbidden = Annotated[
    list[str] | None, _option("--forbid", metavar="PARENT:CHILD", help="No arc. Repeatable.")
]
Tiers = Annotated[
    list[str] | None,
    _option(
        "--tier",
        metavar="VAR,VAR",
        help="Variables to which no arc leads from a later tier. Repeat it, earliest first.",
    ),
]
MaxParents = Annotated[int | None, _option(min=0, help="The most parents of any variable.")]
Threshold = Annotated[
    float | None,
    _option(min=0, metavar="BITS", help="In a polytree, link only pairs that depend by more."),
]
Significance = Annotated[
    float | None,
    _option(
        metavar="P",
        help="In a polytree, the chance of any link between independent columns (0.001). In PC, "
        "the level of each test (0.01).",
    ),
]
Prior = Annotated[
    float | None,
    _option(
        min=0,
        metavar="COUNT",
        help="Add this to every count. By default one row is spread over each distribution.",
    ),
]
Bins = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[COLUMN=]RULE",
        help="How to bin measurements: a count, a method (quantile, uniform, kmeans), both as in "
        "uniform:5, edges as in 0,30,65,inf, or none. Repeatable.",
    ),
]


def check_options(method: str, **given: Any) -> None:
    """Stop with wrong usage at an option that the method would ignore."""
    unused = {
        "polytree": ("score", "max_parents", "resamples"),
        "pc": ("threshold",),
    }.get(method, ("threshold", "significance"))
    refuse(
        f"it has no meaning with --method {method}",
        **{name: given.get(name) is not None for name in unused},
    )


def learner_of(
    table: "pd.DataFrame",
    method: str,
    *,
    required: Sequence[str] | None,
    forbidden: Sequence[str] | None,
    tiers: Sequence[str] | None,
    bins: Sequence[str] | None,
    seed: int,
    **given: Any,
) -> "partial[Any]":
    """Return the function that learns from this table. Options that are None keep their default."""
    from tensorbn.cli.inputs import parse_names
    from tensorbn.cli.training import parse_arc

    names = list(table.columns)
    options: dict[str, Any] = {
        name: value for name, value in given.items() if value is not None
    } | {
        "required": [parse_arc(word, names) for word in required or ()],
        "forbidden": [parse_arc(word, names) for word in forbidden or ()],
        "tiers": [parse_names(names, [word]) for word in tiers or ()],
        "bins": parse_bins(table, bins),
    }
    if method == "polytree":
        return partial(tbn.learn_polytree, **options)
    return partial(tbn.learn_network, method=method, seed=seed, **options)


def parse_bins(table: "pd.DataFrame", words: Sequence[str] | None) -> Any:
    """Return the `bins=` that the --bins options mean, for a table from `read_table`."""
    from tensorbn.cli.inputs import find_name

    rules = {}
    for word in words or ():
        column, equals, rule = word.rpartition("=")
        if equals:
            rules[find_name(list(table.columns), column) or column] = _rule(rule)
        else:
            measured = [name for name, kind in table.dtypes.items() if kind.kind == "f"]
            rules = dict.fromkeys(measured, _rule(rule)) | rules
    return rules or None


def _rule(text: str) -> Any:
    method, colon, count = (text := text.strip().lower()).partition(":")
    try:
        if colon:
            return method, int(count)
        if "," in text:
            return list(map(float, text.split(",")))
    except ValueError:
        fault = f'"{text}" is not a rule. Write, for example, 5, uniform:5 or 0,30,65,inf.'
        raise typer.BadParameter(fault, param_hint="--bins") from None
    return int(text) if text.isdecimal() else text != "none" and text
