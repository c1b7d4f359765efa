"""Facts from a customer's own words. The rules are in the language files."""

from inference.builtin.facts.derive import derive_claims
from inference.builtin.facts.topics import classify

__all__ = ["classify", "derive_claims"]
