"""Facts from a customer's own words."""

from collections.abc import Sequence

from inference.conversation import Claim, Line
from inference.embedding import Embedder
from inference.sensitive import is_storable
from inference.words import sentences, terms


def derive_claims(
    fresh: Sequence[Line], preceding: Line | None, embedder: Embedder | None
) -> tuple[Claim, ...]:
    return tuple(
        Claim(sentence, line.seq, line.said_at)
        for line in fresh
        if line.role == "visitor"
        for sentence in sentences(line.text[:4000])
        if sentence[-1] not in "?？" and len(terms(sentence)) > 1 and is_storable(sentence)
    )


def classify(text: str) -> tuple[str, str]:
    return "", ""
