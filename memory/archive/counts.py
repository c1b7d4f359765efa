"""What an import stored, or in a dry run would store."""

from dataclasses import dataclass, field
from enum import Enum


class NotRestored(Enum):
    """What an import of our own archive can leave out, and why."""

    UNREAD = "unreadable customers", "The export couldn't read them."
    OUTDATED = "outdated customers", "The archive holds what was since deleted or forgotten here."
    DIVERGED = "conflicting messages", "Their session went another way here."
    MEMORY = "records of facts and profiles", "The customer has turned memory off."
    EVIDENCE = "records of evidence", "This site keeps no evidence."
    INSTRUCTIONS = "instructions", "This site has its own."
    KNOWLEDGE = "knowledge sources", "This site has one of the same name."
    TOOLS = "tools", "An admin must add them, with their addresses."


@dataclass
class ImportCounts:
    # Customers and sessions that gained something.
    customers: int = 0
    sessions: int = 0
    messages: int = 0
    # Messages that an earlier import had stored.
    already_imported: int = 0
    # How many of each kind of thing, and the reason for each kind.
    left_out: dict[str, int] = field(default_factory=dict)
    why: dict[str, str] = field(default_factory=dict)
    notes: int = 0

    def leave_out(self, what: NotRestored, count: int = 1) -> None:
        kind, why = what.value
        self.why[kind] = why
        self.left_out[kind] = self.left_out.get(kind, 0) + count
