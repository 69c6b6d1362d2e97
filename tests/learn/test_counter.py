import multiprocessing

import numpy as np
import pytest
from hypothesis import given, settings

from tensorbn.learn import bits, counter, counts
from tests.oracle import assert_close, generators


def tabulate(codes, sizes, weights):
    table, complete = np.zeros(sizes), (codes >= 0).all(0)
    np.add.at(table, tuple(codes[:, complete]), 1 if weights is None else weights[complete])
    return table


@settings(max_examples=30)
@given(generators)
def test_every_way_of_counting_agrees_with_the_definition(random):
    rows, sizes = random.integers(1, 1500), random.choice([1, 2, 2, 3, 5, 9], 7)
    codes = (sizes[:, None] * random.random((7, rows)) ** 3).astype(np.int8)
    weights = random.random(rows) if random.random() < 0.3 else None
    with pytest.MonkeyPatch.context() as patch:  # So that every path runs on a small table.
        patch.setattr(bits, "_COMPILE_WORDS", np.inf)
        patch.setattr(counts, "_TABLE_ROWS", 100)
        patch.setattr(counter, "MOST_ROWS", 600)
        patch.setattr(counter, "_PACKED_CELLS", 2000)
        patch.setattr(counter, "_MOST_MEAN_STATES", random.choice([2, 16]))
        patch.setattr(counter, "_COMMON_CELLS_PER_PASS", 40)
        family, wanted, seen = [*random.permutation(7)[: random.integers(1, 4)]], sizes > 0, []
        for variables, found in counter.Counter(codes, sizes, weights).extensions(family, wanted):
            tables = np.split(found, sizes[variables].cumsum()[:-1], 2)
            for variable, table in zip(variables, tables, strict=True):
                scope = [*family, variable]
                expected = tabulate(codes[scope], sizes[scope], weights)
                expected = expected.reshape(len(table), -1, sizes[variable])
                assert_close(
                    *(
                        sorted(filter(any, t.swapaxes(0, 1).reshape(t.shape[1], -1).tolist()))
                        for t in (table, expected)
                    )
                )
                seen.append(variable)
        assert sorted(seen) == list(range(7))

        codes[random.random(codes.shape) < random.choice([0, 0.3], (7, 1))] = -1
        held, width = counter.Counter(codes, sizes, weights), random.integers(2, 6)
        scopes = np.array([random.permutation(7)[:width] for _ in range(5)])
        cells = held.cells(scopes)
        for number, scope in enumerate(scopes):
            expected = tabulate(codes[scope], sizes[scope], weights)
            assert_close(held.table(list(scope)), expected)
            assert np.array_equal(cells.position[cells.table == number], np.flatnonzero(expected))
            assert_close(cells.counts[cells.table == number], expected[expected > 0])


@pytest.mark.parametrize("compile_words", [0, np.inf], ids=["JAX", "NumPy"])
def test_intersections(monkeypatch, compile_words):
    monkeypatch.setattr(bits, "_COMPILE_WORDS", compile_words)
    random = np.random.default_rng(0)
    members = random.random((37, 700)) < 0.7
    sets, chosen = bits.RowSets(bits.packed(members)), random.integers(37, size=(5, 4200))
    assert np.array_equal(sets.cross(sets.words), members.astype(int) @ members.T)
    few = chosen[0, :9]
    assert np.array_equal(sets.cross(sets.words, few), members.astype(int) @ members[few].T)
    assert np.array_equal(sets.common(chosen), members[chosen].all(0).sum(1))


def test_a_full_block_does_not_overflow():
    sets = bits.RowSets(bits.packed(np.ones((1, bits.MOST_ROWS), bool)))
    assert sets.cross(sets.words).item() == bits.MOST_ROWS


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_counts_without_jax(monkeypatch):
    monkeypatch.setattr(bits, "_COMPILE_WORDS", 0)
    sets = bits.RowSets(bits.packed(np.ones((3, 9), bool)))
    sets.cross(sets.words)
    context = multiprocessing.get_context("fork")
    total = context.Value("i")
    child = context.Process(target=lambda: setattr(total, "value", sets.cross(sets.words).sum()))
    child.start()
    child.join(20)
    child.kill()
    assert total.value == 81
