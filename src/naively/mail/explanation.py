"""The evidence behind a verdict, by field and token."""

from dataclasses import dataclass

from naively.display import text_table
from naively.mail.message.fields import FIELDS
from naively.mail.message.texts import texts_of
from naively.mail.scoring.engine import Engine, mail_table
from naively.mail.scoring.entries import LOW_HALF
from naively.mail.scoring.keys import VIEW_MASK
from naively.mail.scoring.verdict import DERIVED, Cutoffs, Verdict, judge_stored, probability_of
from naively.mail.store.database import Store
from naively.text.scanner import readable, stream_of, words_of

_LONGEST_TOKEN = 200
_PADDED = "one passage reads as spam, and the rest may be there to drown it"


@dataclass(frozen=True)
class TokenEvidence:
    field: str
    token: str
    # In how many messages of each class it was seen.
    ham: int
    spam: int
    log_odds: float


def cutoff_figures(log_odds: float, reason: str) -> dict[str, object]:
    return {"spam_cutoff": probability_of(log_odds), "spam_cutoff_log_odds": log_odds, "spam_cutoff_reason": reason}


@dataclass(frozen=True)
class MailExplanation:
    """The prior and the fields add up to the verdict's log-odds, and so do the prior and all the tokens."""

    verdict: Verdict
    cutoff_reason: str
    prior: float
    fields: dict[str, float]
    tokens: list[TokenEvidence]

    def _reason(self, cutoffs: Cutoffs) -> str | None:
        is_held_back = self.verdict.is_padded and self.verdict.label(cutoffs) == "unsure"
        return self.verdict.reason or (_PADDED if is_held_back else None)

    def _cutoff(self, cutoffs: Cutoffs) -> tuple[float, str]:
        log_odds = self.verdict.spam_from(cutoffs)
        return log_odds, self.cutoff_reason if log_odds == self.verdict.cutoff else "as given"

    def to_dict(self, cutoffs: Cutoffs = DERIVED) -> dict[str, object]:
        return {
            "verdict": self.verdict.label(cutoffs),
            "probability": self.verdict.probability,
            "log_odds": self.verdict.log_odds,
            "reason": self._reason(cutoffs),
            **cutoff_figures(*self._cutoff(cutoffs)),
            "prior": self.prior,
            "fields": self.fields,
            "tokens": [vars(token) for token in self.tokens],
        }

    def to_text(self, cutoffs: Cutoffs = DERIVED) -> str:
        verdict, fields = self.verdict, sorted(self.fields.items(), key=lambda item: -abs(item[1]))
        lines = [f"{verdict.label(cutoffs)}, P(spam) {verdict.probability:.4f}, log-odds {verdict.log_odds:+.2f}"]
        if reason := self._reason(cutoffs):
            lines.append(f"Unsure because {reason}.")
        lines.append("The spam cut-off is log-odds {:+.2f}: {}.".format(*self._cutoff(cutoffs)))
        lines += text_table(
            [[name, f"{part:+.2f}"] for name, part in [*fields, ("(prior)", self.prior)]], ["Field", "Log-odds"]
        )
        rows = [[item.field, item.token, item.ham, item.spam, f"{item.log_odds:+.3f}"] for item in self.tokens]
        return "\n".join([*lines, "", *text_table(rows, ["Field", "Token", "Ham", "Spam", "Log-odds"])])


def explain(
    engine: Engine, message: bytes, store: Store, own: Store | None = None, top: int | None = None
) -> MailExplanation:
    tokens = engine.tokens(texts := texts_of([("", message)]), with_places=True)
    judge = judge_stored(engine, tokens, store, own)
    verdict = judge.verdict(*tokens.bounds)
    views, parts = [key & VIEW_MASK for key in tokens.keys.tolist()], judge.parts.tolist()
    by_field = dict.fromkeys(FIELDS, 0.0)
    for view, part in zip(views, parts, strict=True):
        by_field[FIELDS[view // 2]] += part
    strongest = sorted((at for at, part in enumerate(parts) if part), key=lambda at: -abs(parts[at]))[:top]
    words = {
        field: words_of(stream_of(texts.field(0, field), mail_table()))
        for field in {views[at] // 2 for at in strongest}
    }
    evidence = []
    for at in strongest:
        field, is_pair = divmod(views[at], 2)
        word, seen = tokens.places[at], int(judge.found[at])
        token = readable(b" ".join(words[field][word - is_pair : word + 1]))[:_LONGEST_TOKEN]
        evidence.append(TokenEvidence(FIELDS[field], token, seen & LOW_HALF, seen >> 32, parts[at]))
    fields = {name: part for name, part in by_field.items() if part}
    return MailExplanation(verdict, judge.tuning.reason, judge.prior, fields, evidence)
