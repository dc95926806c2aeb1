"""The evidence behind a verdict, by field and token."""

from dataclasses import dataclass

from naively.display import text_table
from naively.mail.engine import Engine, Texts, mail_table
from naively.mail.entries import LOW_HALF
from naively.mail.evidence import prior
from naively.mail.fields import FIELDS
from naively.mail.keys import VIEW_BITS
from naively.mail.store import Store
from naively.mail.verdict import Verdict, weigh_all
from naively.text.scanner import readable, stream_of, words_of


@dataclass(frozen=True)
class TokenEvidence:
    field: str
    token: str
    # In how many messages of each class it was seen.
    ham: int
    spam: int
    log_odds: float


@dataclass(frozen=True)
class MailExplanation:
    """The prior and the fields add up to the verdict's log-odds, and so do the prior and all the tokens."""

    verdict: Verdict
    prior: float
    fields: dict[str, float]
    tokens: list[TokenEvidence]

    def to_dict(self) -> dict[str, object]:
        verdict = self.verdict
        answer = {"verdict": verdict.label(), "probability": verdict.probability, "log_odds": verdict.log_odds}
        evidence = {"prior": self.prior, "fields": self.fields, "tokens": [vars(token) for token in self.tokens]}
        return answer | {"reason": verdict.reason} | evidence

    def to_text(self, *cutoffs: float) -> str:
        verdict, fields = self.verdict, sorted(self.fields.items(), key=lambda item: -abs(item[1]))
        lines = [f"{verdict.label(*cutoffs)}, P(spam) {verdict.probability:.4f}, log-odds {verdict.log_odds:+.2f}"]
        lines += [f"Unsure because {verdict.reason}."] * bool(verdict.reason)
        lines += text_table(
            [[name, f"{part:+.2f}"] for name, part in [*fields, ("(prior)", self.prior)]], ["Field", "Log-odds"]
        )
        rows = [[item.field, item.token, item.ham, item.spam, f"{item.log_odds:+.3f}"] for item in self.tokens]
        return "\n".join([*lines, "", *text_table(rows, ["Field", "Token", "Ham", "Spam", "Log-odds"])])


def explain(engine: Engine, store: Store, message: bytes, top: int | None = None) -> MailExplanation:
    tokens = engine.tokens(texts := Texts([("", message)]), with_places=True)
    counts = store.counts_for(engine, tokens)
    (verdict,), found, parts = weigh_all(engine, counts, tokens)
    views, parts = [key & (1 << VIEW_BITS) - 1 for key in tokens.keys.tolist()], parts.tolist()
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
        (field, is_pair), word, seen = divmod(views[at], 2), tokens.places[at], int(found[at])
        token = readable(b" ".join(words[field][word - is_pair : word + 1]))[:200]
        evidence.append(TokenEvidence(FIELDS[field], token, seen & LOW_HALF, seen >> 32, parts[at]))
    return MailExplanation(
        verdict, prior(counts.ham, counts.spam), {name: part for name, part in by_field.items() if part}, evidence
    )
