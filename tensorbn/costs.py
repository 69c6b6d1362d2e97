"""Every constant that prices a plan. `python -m benchmarks costs` measures those in seconds again.

They are for one core of an AMD EPYC (Zen 5), except for the GPU's, which are estimates from an
H100's data sheet. They choose among ways to get the same answer, and give the estimate that a
time limit is compared with. No result depends on them, beyond rounding.
"""

# Planning.
PLAN_VALUE_SECONDS = 2.5e-5
"""For each value of a program, with the quickest search for an order."""
PLAN_CAUSE_SECONDS = 2e-4
"""For each cause of a gate."""
PLAN_VALUE_BYTES = 2000
"""For each value: in the plans that a search for a cutset tries, and in the one that runs."""
ORDER_ENTRIES, BANDWIDTH_ENTRIES, TREE_ENTRIES = 20_000, 200_000, 30_000
"""For each variable: one more greedy order, a Cuthill-McKee order, and one more junction tree. Each
is priced as the number of clique entries that NumPy computes in the same time."""
MOVE_ENTRIES = 3_000
"""Likewise, one move of the annealer."""
LONGEST_SEARCH_SECONDS = 0.5
"""The annealer's first search, at its longest."""

# Einsum steps on NumPy.
EINSUM_STEP_SECONDS = 4e-6
EINSUM_ENTRY_SECONDS = 6e-10
"""For an entry that a step reads or writes."""
EINSUM_TERM_SECONDS, BLAS_TERM_SECONDS = 5e-10, 6e-11
"""For a multiply-add outside a matrix product, and inside one."""
NARROWED_STEP_SECONDS, NARROWED_ENTRY_SECONDS = 4e-6, 1.2e-9
"""For a wide step in one row, and for an entry that the row leaves it."""
NARROWED_TERMS = 4000
"""About where a step of its own for each row begins to pay."""

# The circuit.
EXPAND_STEP_SECONDS, EXPAND_TERM_SECONDS, EXPAND_TERM_BYTES = 4e-5, 8e-9, 64
LEVEL_SECONDS, LEVEL_TERM_SECONDS, LEVEL_SUM_SECONDS = 4e-6, 2e-9, 5e-9
"""On NumPy: for a level, for a term, and for a sum."""
TILE_TERM_SECONDS = 2e-10
"""Compiled. The prices below are multiples of this."""
SUM_TERMS = 1.5
"""Writing one sum."""
TILE_TERMS, PRODUCT_TERMS = 700, 7000
"""The loop's overhead for a tile, and for a matrix product, shared by all lanes."""
MATRIX_TERM, LANE_MATRIX_TERM = 0.12, 1.0
"""A multiply-add in a matrix product of many lanes, and in one for each lane."""

# XLA.
COMPILE_SECONDS, COMPILE_STEP_SECONDS = 0.3, 0.04
"""For a loop over tiles, and for one einsum step or one shape of matrix product."""
COMPILED_CALL_SECONDS = 1e-4
ANSWER_SECONDS = 1e-9
"""To read out one entry of a row's answer, and copy it into the result."""
GPU_LAUNCH_SECONDS, GPU_ENTRY_SECONDS, GPU_ANSWER_SECONDS = 5e-6, 5e-12, 8e-10
GPU_TILE_TERMS = 500_000

SCALED_TIME, SCALED_MEMORY = 8, 6
"""Numbers with a separate exponent, as a multiple of plain floats."""
THREAD_SECONDS = 2e-3
"""Work that repays handing it to a thread."""

# Two-layer diagnosis.
DIAGNOSIS_CALL_SECONDS = 5e-4
ROOT_STATE_SECONDS, ROOT_STATE_BYTES = 3e-8, 48
"""For a state of a root in a row."""
LINK_STATE_SECONDS, LINK_STATE_BYTES = 5e-8, 96
"""For a link of a finding in a row, and a state of its root."""
SUBSET_SECONDS, SUBSET_ROW_SECONDS, SUBSET_TILE_SECONDS = 2e-9, 5e-7, 5e-5
"""For one link in one direction of the subset pass: by subset, by row, and by tile of rows."""
DIAGNOSIS_THREAD_SECONDS = 0.1
"""Work that repays a thread. Short passes mostly wait for the interpreter's lock."""

EXPECTED_CALLS_PER_PAST_CALL = 2
"""So many times the calls so far are expected to follow. A first call expects none."""
EXPECTED_ITERATIONS = 50
"""Of a fit."""
