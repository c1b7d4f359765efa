"""The pages that support staff work in."""
