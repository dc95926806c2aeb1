"""Small data sets with answers from the textbooks, and a seeded generator of awkward tables."""

import numpy as np
import pandas as pd

from naively import Bernoulli, Binned, Categorical, Multinomial

# Quinlan (1986).
_TENNIS = """sunny hot high calm no, sunny hot high windy no, overcast hot high calm yes, rainy mild high calm yes,
rainy cool normal calm yes, rainy cool normal windy no, overcast cool normal windy yes, sunny mild high calm no,
sunny cool normal calm yes, rainy mild normal calm yes, sunny mild normal windy yes, overcast mild high windy yes,
overcast hot normal calm yes, rainy mild high windy no"""
WEATHER = ["outlook", "temperature", "humidity", "wind"]
TENNIS = pd.DataFrame([day.split() for day in _TENNIS.split(",")], columns=[*WEATHER, "play"])

SPORTS = (
    [
        "a great game",
        "very clean match",
        "a clean but forgettable game",
        "the election was over",
        "it was a close election",
    ],
    ["sports"] * 3 + ["other"] * 2,
)
# Manning, Raghavan and Schütze (2008), chapter 13.
CHINA = (
    ["chinese beijing chinese", "chinese chinese shanghai", "chinese macao", "tokyo japan chinese"],
    ["china"] * 3 + ["other"],
)

EVERY_FAMILY = {
    "height": "gaussian",
    "offset": "gaussian",
    "visits": "poisson",
    "size": Binned(edges=[-1, 0, 2.5]),
    "colour": "categorical",
    "code": Categorical(m=3, prior="overall"),
    "title": Multinomial(ngrams=2, alpha=0.3),
    "body": Bernoulli(min_count=2),
    "notes": "complement",
    "tags": "presence",
    "apples": "multinomial",
    "pears": "multinomial",
    "is_new": "bernoulli",
    "is_big": "bernoulli",
}
_WORDS = [*"abcdefgh", "café", "naïve", "привет", "数据", "x" * 40, *(f"w{number}" for number in range(60))]


def day(description):
    return [dict(zip(WEATHER, description.split(), strict=True))]


def mixed_table(seed, rows=120, gaps=0.15):
    """A column for every family, with gaps, a huge mean, rare words and a rare class."""
    random = np.random.default_rng(seed)
    labels = random.choice(4, rows, p=[0.5, 0.3, 0.17, 0.03])

    def texts():
        return [
            " ".join(_WORDS[(word + 3 * label) % len(_WORDS)] for word in random.zipf(1.4, random.integers(0, 9)))
            for label in labels
        ]

    frame = pd.DataFrame(
        {
            "height": random.normal(labels, 1 + labels),
            "offset": 1e6 + random.normal(labels, 2),
            "visits": random.poisson(1 + labels),
            "size": random.normal(labels, 2),
            "colour": np.array(["red", "green", "blue", "ochre", "teal"])[(labels + random.zipf(2, rows)) % 5],
            "code": (labels + random.zipf(1.5, rows)) % 40,
            **{name: texts() for name in ("title", "body", "notes", "tags")},
            "apples": random.poisson(1 + labels),
            "pears": random.poisson(2, rows),
            "is_new": random.binomial(1, 0.2 + 0.2 * labels),
            "is_big": random.binomial(1, 0.5, rows),
        }
    )
    return frame.mask(random.random(frame.shape) < gaps), np.array(["ant", "bee", "cow", "dog"])[labels]
