import numpy as np

from tensorbn.backends.arc_consistency import PossibleStates


def test_zeros_are_followed_up_and_down():
    """A = B = C, and D = 1 needs C = 2. States are numbered A0, A1, A2, B0, ..."""
    same, sign = np.eye(3), np.array([[1, 0], [1, 0], [0.5, 0.5]])
    states = PossibleStates([3, 3, 3, 2], (0, 3), [((0, 1), same), ((1, 2), same), ((2, 3), sign)])
    possible = states(np.array([[-1, 1, -1], [1, -1, -1]]))
    assert [np.flatnonzero(row).tolist() for row in possible.T[:2]] == [[2, 5, 8, 10], [1, 4, 7, 9]]
    assert possible[:, 2].all()
