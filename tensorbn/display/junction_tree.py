"""The junction trees of a plan."""

import math

from tensorbn.display.layout import Link, check_size, graph
from tensorbn.display.parts import Part, box, label, noted, tooltip
from tensorbn.display.text import SIZE, SMALL, clip, width, wrap
from tensorbn.query.plan import Clique, Names, Plan
from tensorbn.wording import count_text, size_text

_MOST_NAMES, _WIDTH, _LINE = 16, 170, 16


def plan_part(plan: Plan) -> Part:
    """Roots come first, and the larger a clique, the deeper its shade."""
    separators = len(plan.separators)
    check_size(len(plan.cliques) + separators, 2 * separators, "Print the plan instead.")
    largest = max((clique.entries for clique in plan.cliques), default=1)
    parts = [_clique_part(clique, largest) for clique in plan.cliques]
    links, joined = [], set()
    for sender, receiver, separator, _ in plan.messages:
        if (receiver, sender) not in joined:  # The first of the two goes towards the root.
            joined.add((sender, receiver))
            links += [Link(receiver, len(parts), "", False), Link(len(parts), sender, "", False)]
            parts.append(_separator_part(separator))
    verdict = "" if plan.peak_memory <= plan.memory_limit else ", which is over the limit"
    notes = [
        f"{count_text(plan.multiply_adds)} multiply-adds for one case, "
        f"in {size_text(plan.peak_memory)}{verdict}."
    ]
    absent = {"Observed": plan.observed, "Cutset": plan.cutset, "Barren": plan.barren}
    for what, names in absent.items():
        notes += [f"{what}: {' '.join(_listed(names, SMALL))}."] * bool(names)
    return noted(graph(parts, links, gap=14) if parts else Part(0, 0, []), notes)


def _listed(names: Names, size: int) -> list[str]:
    words = [clip(name, _WIDTH - 10, size) for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        words.append(f"{len(names) - _MOST_NAMES:,} more")
    return [f"{word}," for word in words[:-1]] + (words[-1:] or ["none"])


def _clique_part(clique: Clique, largest: int) -> Part:
    lines = wrap(_listed(clique.variables, SIZE), _WIDTH)
    size = f"{count_text(clique.entries)} {'entry' if clique.entries == 1 else 'entries'}"
    wide, high = max(*map(width, lines), width(size, SMALL)) + 22, _LINE * len(lines) + 26
    shade = box(0, 0, wide, high, "shade", 10)
    shade.set(
        "opacity", f"{0.08 + 0.6 * (math.log(clique.entries) / math.log(max(largest, 2))) ** 3:.2f}"
    )
    drawn = [tooltip(", ".join(clique.variables)), box(0, 0, wide, high, "card", 10), shade]
    drawn.append(box(0, 0, wide, high, "chance outline", 10))
    drawn += [label(wide / 2, 14 + _LINE * i, s, "strong", "middle") for i, s in enumerate(lines)]
    return Part(wide, high, [*drawn, label(wide / 2, high - 12, size, "", "middle", SMALL)])


def _separator_part(names: Names) -> Part:
    lines = wrap(_listed(names, SMALL), _WIDTH, SMALL)
    wide, high = max(width(line, SMALL) for line in lines) + 12, 14 * len(lines) + 6
    texts = [label(wide / 2, 10 + 14 * i, s, "muted", "middle", SMALL) for i, s in enumerate(lines)]
    return Part(wide, high, [tooltip(", ".join(names)), box(0, 0, wide, high, "card"), *texts])
