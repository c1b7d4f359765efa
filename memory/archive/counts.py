"""What an import stored, or in a dry run would store."""

from dataclasses import dataclass, field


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

    def leave_out(self, kind: str, count: int = 1) -> None:
        self.left_out[kind] = self.left_out.get(kind, 0) + count
