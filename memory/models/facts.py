from typing import Any

from django.db import models

from memory.keys.keyring import Keyring, SealedField
from memory.models.customers import CustomerRow
from memory.models.transcripts import Message


class Fact(CustomerRow):
    """Receipts refer to a fact, so its words never change: a correction is a new fact."""

    archive_section = "facts"

    class State(models.TextChoices):
        CURRENT = "current"
        SUPERSEDED = "superseded"
        FORGOTTEN = "forgotten"

    content = SealedField("fact.content")
    state = models.CharField(max_length=10, choices=State, default=State.CURRENT)
    said_at = models.DateTimeField()
    replaced_by = models.UUIDField(null=True, db_index=True)
    # How much it belongs in the profile, so that one can be written without opening every fact.
    prominence = models.PositiveSmallIntegerField(default=0)
    block_id = models.UUIDField(null=True, db_index=True)

    class Meta:
        indexes = [
            models.Index("customer", "state", "prominence", "said_at", name="facts_by_prominence")
        ]

    def exported(self, keyring: Keyring) -> dict[str, Any]:
        return {
            **keyring.open(self, "content"),
            "state": self.state,
            "said_at": self.said_at,
            "replaced_by": self.replaced_by,
        }


class FactSource(CustomerRow):
    archive_section = "fact_sources"

    fact = models.ForeignKey(Fact, models.DO_NOTHING, db_index=False)
    message = models.ForeignKey(Message, models.DO_NOTHING)

    class Meta:
        constraints = [models.UniqueConstraint("fact", "message", name="one_source_a_message")]

    def exported(self, keyring: Keyring) -> dict[str, Any]:
        return {"fact": self.fact_id, "message": self.message_id}


class IndexBlock(CustomerRow):
    """The search terms and vectors of many current facts, packed so that they open quickly."""

    archive_section = None
    survives_merge = False

    embedded_with = models.CharField(max_length=500, blank=True, db_index=True)
    packed = SealedField("index_block.packed")
