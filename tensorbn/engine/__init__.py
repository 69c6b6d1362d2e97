"""From a model and a question to an answer: one chooser, one cache, and this one door.

Queries and learners import from here, and from nothing below.
"""

from tensorbn.engine.answers import Answers, answer, answer_cases, impossible_evidence
from tensorbn.engine.beliefs import beliefs_of, check_layout, traced_beliefs
from tensorbn.engine.conditionals import Conditional, conditionals_of
from tensorbn.engine.question import DISTRIBUTIONS, Distribution, Question
from tensorbn.engine.refusals import check_result_size, memory_limit
from tensorbn.engine.report import Report, report_on
from tensorbn.engine.slopes import Passes
from tensorbn.engine.tables import tables_of
from tensorbn.engine.traced import TracedModel, evaluate, is_traced_query, on_any_mesh
from tensorbn.loopy.graph import links_of, states_at
from tensorbn.loopy.iteration import Stopping
from tensorbn.planner.problem import Goal
from tensorbn.runtime.cache import remember
from tensorbn.runtime.machine import cores, default_memory
from tensorbn.runtime.settings import current_settings, limits, running
from tensorbn.runtime.xla import from_each_process, own_settings

__all__ = [
    "DISTRIBUTIONS",
    "Answers",
    "Conditional",
    "Distribution",
    "Goal",
    "Passes",
    "Question",
    "Report",
    "Stopping",
    "TracedModel",
    "answer",
    "answer_cases",
    "beliefs_of",
    "check_layout",
    "check_result_size",
    "conditionals_of",
    "cores",
    "current_settings",
    "default_memory",
    "evaluate",
    "from_each_process",
    "impossible_evidence",
    "is_traced_query",
    "limits",
    "links_of",
    "memory_limit",
    "on_any_mesh",
    "own_settings",
    "remember",
    "report_on",
    "running",
    "states_at",
    "tables_of",
    "traced_beliefs",
]
