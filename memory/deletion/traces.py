"""Recognising, elsewhere in a customer's data, what came from messages that are being deleted."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import QuerySet

from inference.conversation import KnownFact
from inference.quotation import Quotable
from inference.reconcile import mentions
from memory.facts.reading import open_fact
from memory.models import Customer, Fact, Message, Session
from memory.receipts import passages_by_id, receipt_of
from memory.transcripts import text_of

# Every text is searched for this many of the facts: as many as a profile draws on.
_LEADING_FACTS = 40


class Traces:
    def __init__(self, customer: Customer, messages: QuerySet[Message]) -> None:
        self._customer = customer
        self.messages = list(messages.filter(deleted=False).defer("receipt"))
        self.gone: dict[UUID, set[int]] = defaultdict(set)
        self.gone_ids: set[UUID] = set()
        self.add_gone(messages.only("id", "session", "seq"))
        # Replies share greetings and knowledge, so their words count only if nothing else goes.
        visitors = [message for message in self.messages if message.role == Message.Role.VISITOR]
        self._words = Quotable(text_of(customer, each) for each in visitors or self.messages)
        self._facts: dict[str, KnownFact] = {}
        self._leading: list[KnownFact] = []

    def add_gone(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.gone[message.session_id].add(message.seq)
            self.gone_ids.add(message.id)

    def add_facts(self, facts: Collection[Fact]) -> None:
        ranked = sorted(facts, key=lambda fact: (fact.prominence, fact.said_at), reverse=True)
        self._facts = {str(fact.id): open_fact(self._customer, fact) for fact in ranked}
        self._leading = list(self._facts.values())[:_LEADING_FACTS]

    def quoted_in(self, text: str, *, apart_from: str = "") -> bool:
        return self._words.quoted_in(text, apart_from=apart_from)

    def shown_in(self, text: str) -> bool:
        """The text quotes the messages, or gives away one of their facts."""
        return self.quoted_in(text) or any(mentions(fact, text) for fact in self._leading)

    def find_quoting(self, sessions: QuerySet[Session]) -> list[Message]:
        """Later replies, the agent's and staff's. What the visitor repeated is their own."""
        if not self.messages:
            return []
        since = min(message.created_at for message in self.messages)
        later = Message.objects.filter(session__in=sessions, created_at__gte=since, deleted=False)
        replies = later.exclude(role=Message.Role.VISITOR).iterator()
        return [each for each in replies if each.id not in self.gone_ids and self._quotes(each)]

    def _quotes(self, reply: Message) -> bool:
        text, receipt = text_of(self._customer, reply), receipt_of(self._customer, reply)
        answered = reply.reply_to or reply.seq - 1
        answers_it = answered in self.gone[reply.session_id]
        given = receipt["facts"] + receipt["found_facts"] if receipt else []
        facts = self._leading + [self._facts[f["id"]] for f in given if f["id"] in self._facts]

        def gives_away(known: str = "", asked: str = "") -> bool:
            return (
                (answers_it and self._words.echoed_in(text, apart_from=known))
                or self.quoted_in(text, apart_from=f"{known}\n{asked}")
                or any(mentions(fact, text) and not mentions(fact, known) for fact in facts)
            )

        if not gives_away():
            return False
        # It may have its words from the site's knowledge, or from a question that stays.
        cited = receipt["passages"] + receipt["found_passages"] if receipt else []
        known = "\n".join(f"{each.title}\n{each.text}" for each in passages_by_id(cited).values())
        questions = Message.objects.filter(
            session=reply.session_id, seq=answered, role=Message.Role.VISITOR
        )
        question = None if answers_it else questions.first()
        return gives_away(known, text_of(self._customer, question) if question else "")
