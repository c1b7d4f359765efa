"""Conversations as files: the archive that leaves, and the imports that come in."""
