import numpy as np
import pytest

from inference.ranking.vectors import best_rows, cosines, pack, rough_cosines, signs


@pytest.mark.parametrize("dimensions", [300, 384, 768])
def test_packed_vectors_keep_their_cosines(dimensions):
    random = np.random.default_rng(1)
    query, rows = random.normal(size=dimensions), random.normal(size=(200, dimensions))
    rows += np.linspace(0, 2, 200)[:, np.newaxis] * query
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    query /= np.linalg.norm(query)
    assert cosines(pack(rows), query) == pytest.approx(rows @ query, abs=0.03)
    assert rough_cosines(signs(pack(rows)), query) == pytest.approx(rows @ query, abs=0.3)


def test_unread_text_has_no_cosine():
    assert np.isnan(cosines(pack(np.zeros((1, 64))), np.ones(64) / 8)).all()


def test_of_equal_scores_the_earlier_row_is_better():
    assert best_rows(np.array([1.0, 3, 1, 3, 1]), 3).tolist() == [1, 3, 0]
