"""Fits the constants in naively/mail/scoring/tuning.py. The cut-off depends on the weights, so copy those in and run it again."""

import tempfile

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks import mail_safety
from benchmarks.corpora import mail_index
from naively.mail.evaluation import Replay
from naively.mail.message.fields import BODY, CORRESPONDENT, FIELDS, THREAD
from naively.mail.scoring.labels import LABELS
from naively.mail.scoring.tuner import fit_weights
from naively.mail.scoring.tuning import CUTOFF_RULE, scarcity, spam_cutoff
from naively.mail.scoring.verdict import judge_of

STREAMS = ["spamassassin", "trec07-early", *(f"enron-spam/enron{user}" for user in range(1, 7))]
# The prior's mean and deviation. Headers are held tight: they part each corpus's ham and spam by accidents of origin.
FREE, TIGHT = (2.0, 1.0), (0.1, 0.04)
# Not the seeds that the benchmark judges by.
SEEDS = range(100, 120)
# The most ham lost and spam missed: as shares in a new store, and as counts on each stream.
# Five seeds are noisy, so the fit aims somewhat within the benchmark's limits.
MOST_LOST, MOST_MISSED = 0.002, 0.17
MOST_LOST_ONLINE, MOST_MISSED_ON_TREC = {"spamassassin": 3, "trec07-early": 1, "enron-spam": 12}, 300
RULE_BOUNDS = [(2, 4.6), (0, 30), (8, 14), (0, 20), (0.3, 0.8), (0, 10)]


class Trial:
    """The scores that one tuning gave."""

    def __init__(self, n_ham, tuning):
        self.n_ham, self.tuning, self.scores = n_ham, tuning, ([], [])

    def errors(self, rule):
        held_out = self.tuning.held_out[2:]
        cutoff = spam_cutoff(self.n_ham, *held_out, rule) if held_out else self.tuning.cutoff
        below = [np.searchsorted(scores, cutoff) for scores in self.scores]
        return len(self.scores[0]) - below[0], below[1]


def replayed(folder, stream):
    """A row for each message, of its label, the store's scarcity and its sums by view; and a trial for each tuning."""
    index = mail_index(folder, f"{stream}/index.tsv")
    replay, rows, trials, totals = Replay([path for _, path in index]), [], [], [0, 0]
    for message, label in enumerate(LABELS.index(name) for name, _ in index):
        judge = replay.judge(message)
        verdict = judge.verdict(0, len(judge.found))
        rows.append([label, 1, -scarcity(*totals), *judge.sums.reshape(-1, 2).sum(axis=1)])
        if not trials or trials[-1].tuning is not judge.tuning:
            trials.append(Trial(totals[0], judge.tuning))
        if not verdict.reason and (label == 0 or totals[0] >= 200):
            trials[-1].scores[label].append(verdict.log_odds)
        replay.learn(message, label)
        totals[label] += 1
    for trial in trials:
        trial.scores = [np.sort(scores) for scores in trial.scores]
    return rows, trials


def starting_weights(table):
    free = [*range(2 * BODY + 2), 2 * CORRESPONDENT, 2 * THREAD]
    priors = [(0, 1), (0, 1), *(FREE if view in free else TIGHT for view in range(2 * len(FIELDS)))]
    means, deviations = np.array(priors, float).T
    return fit_weights(table[:, 1:], table[:, 0] == 1, np.zeros(len(table)), means + 1e-9, deviations).round(2).tolist()


def new_stores(folder):
    """The trials of each cell of the benchmark."""
    cells = {}
    for corpus in mail_safety.CORPORA.values():
        messages = mail_safety.messages_of(folder, corpus)
        for seed in SEEDS:
            ham, spam = mail_safety.shuffled(messages, seed)
            tokens = mail_safety.tokens_of(ham), mail_safety.tokens_of(spam[:1500])
            for sizes in ((n_ham, n_spam) for n_ham in mail_safety.HAM_SIZES for n_spam in mail_safety.SPAM_SIZES):
                counts = mail_safety.taught(ham[: sizes[0]], spam[: sizes[1]]).counts(mail_safety.ENGINE)
                trial = Trial(sizes[0], counts.tuning)
                trial.scores = [
                    np.sort([one.log_odds for one in judge_of(mail_safety.ENGINE, some, counts).verdicts(some)[size:]])
                    for some, size in zip(tokens, sizes, strict=True)
                ]
                cells.setdefault((corpus, *sizes), []).append(trial)
    return cells


def rule_of(numbers):
    return dict(zip(CUTOFF_RULE, map(tuple, np.reshape(numbers, (-1, 2)).round(2).tolist()), strict=True))


def shares_of_targets(rule, cells, streams):
    shares = []
    for (_, *sizes), trials in cells.items():
        lost, missed = np.mean([np.divide(one.errors(rule), list(map(len, one.scores))) for one in trials], axis=0)
        shares += [lost / MOST_LOST, missed / MOST_MISSED * (sizes == [500, 500])]
    for corpus, most in MOST_LOST_ONLINE.items():
        trials = [trial for name, of_stream in streams.items() if name.startswith(corpus) for trial in of_stream]
        lost, missed = np.sum([trial.errors(rule) for trial in trials], axis=0)
        shares += [lost / (most + 0.5), missed / MOST_MISSED_ON_TREC * (corpus == "trec07-early")]
    return np.array(shares)


def blind_cutoff(cells):
    """The line a + b / sqrt(ham) through what the worst corpus needs at each amount of ham."""
    needs = [
        max(
            np.quantile(np.concatenate([trial.scores[0] for trial in trials]), 1 - MOST_LOST)
            for key, trials in cells.items()
            if key[1] == size
        )
        for size in mail_safety.HAM_SIZES
    ]
    return tuple(np.polyfit(np.power(mail_safety.HAM_SIZES, -0.5), needs, 1)[::-1].round(1).tolist())


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows, trials = zip(*(replayed(folder, stream) for stream in STREAMS), strict=True)
        prior, lean, *weights = starting_weights(np.concatenate(rows))
        print(f"STARTING_WEIGHTS = {tuple(weights)}\nPRIOR, EARLY_LEAN = {prior}, {lean}", flush=True)
        cells, streams = new_stores(folder), dict(zip(STREAMS, trials, strict=True))

    def cost(numbers):
        shares = shares_of_targets(rule_of(numbers), cells, streams)
        return np.mean(shares**8) ** (1 / 8)

    rule = rule_of(differential_evolution(cost, RULE_BOUNDS, maxiter=60, popsize=8, seed=0, polish=False).x)
    print(f"CUTOFF_RULE = {rule}\nBLIND_CUTOFF = {blind_cutoff(cells)}")
    print(f"The worst figure is {shares_of_targets(rule, cells, streams).max():.2f} of its target.")


if __name__ == "__main__":
    main()
