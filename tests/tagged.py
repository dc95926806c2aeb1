"""Seeded tickets that each have any number of labels."""

import numpy as np
import pandas as pd

TOPICS = ["card", "fee", "loan", "pin", "refund"]


def tickets(seed, rows=300, topics=TOPICS):
    """Each topic mostly shows in a word of its own. "large" depends on the amount, and "vip" on the plan."""
    random = np.random.default_rng(seed)
    labels = [[str(topic) for topic in random.choice(topics, random.integers(3), replace=False)] for _ in range(rows)]
    words = [[f"{topic}word" for topic in own if random.random() < 0.95] for own in labels]
    texts = [" ".join([*own, *(f"w{number}" for number in random.integers(60, size=6))]) for own in words]
    frame = pd.DataFrame({"text": texts, "amount": random.normal(size=rows), "plan": random.choice([*"abc"], rows)})
    more = [
        ["large"] * (amount > 0.7) + ["vip"] * (plan == "a")
        for amount, plan in zip(frame.amount, frame.plan, strict=True)
    ]
    return frame, [sorted(own + other) for own, other in zip(labels, more, strict=True)]
