"""A vocabulary numbers strings as a dict would, however it grows."""

import pickle

import numpy as np
import pytest

from naively.bags.bag import Bag
from naively.bags.vocabulary import Vocabulary
from naively.columns.spans import Spans


def words(rng, count, variety):
    return [b"%d" % number * (number % 5) for number in rng.integers(variety, size=count).tolist()]


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_dict(seed):
    rng, vocabulary, known, snapshots = np.random.default_rng(seed), Vocabulary(), {b"": -1}, []
    for count in (0, 1, 63, 70, 5000, 100_000):
        batch = words(rng, count, 3 * count + 1)
        if rng.random() < 0.5:
            vocabulary.reserve(int(rng.integers(2 * count + 1)))
        expected = [known.setdefault(word, len(known) - 1) for word in batch]
        assert vocabulary.add(Spans.of_bytes(batch)).tolist() == expected
        snapshots.append((vocabulary.snapshot(), dict(known)))
    asked = words(rng, 20_000, 30_000)
    for snapshot, then in [*snapshots, (pickle.loads(pickle.dumps(vocabulary)), known)]:
        assert snapshot.find(Spans.of_bytes(asked)).tolist() == [then.get(word, -1) for word in asked]


def test_a_row_keeps_the_first_of_each_known_token():
    rng = np.random.default_rng(0)
    rows = [rng.integers(-1, 40, rng.integers(30)).tolist() for _ in range(200)]
    bag = Bag.of(np.cumsum([0, *map(len, rows)]), np.concatenate(rows)).distinct()
    found = [ids.tolist() for ids in np.split(bag.ids, bag.indptr[1:-1])]
    assert found == [[token for token in dict.fromkeys(row) if token >= 0] for row in rows]
