from datetime import UTC, datetime

from inference.builtin.engine import BuiltinEngine
from inference.builtin.facts import derive
from inference.builtin.reply import seeks_help
from inference.conversation import Line
from inference.engine import Backlog


def claims_of(*texts):
    now = datetime(2026, 1, 5, tzinfo=UTC)
    lines = tuple(Line(seq, "visitor", text, now) for seq, text in enumerate(texts, 1))
    return [
        claim.text for claim in BuiltinEngine(None).remember(Backlog((), (), 400, lines)).claims
    ]


def test_a_rule_that_fails_on_one_message_costs_only_its_facts(monkeypatch, caplog):
    monkeypatch.setattr(derive, "with_dates", lambda text, day: {"I live in Hull": text}[text])
    assert claims_of("I work at Fjordline", "I live in Hull") == ["I live in Hull"]
    assert "A rule failed" in caplog.text


def test_a_question_with_an_arabic_question_mark_is_a_question():
    question = "أين طلبي رقم 48817؟"
    assert (claims_of(question), seeks_help(question)) == ([], True)
