"""A turn: assembly, tools, knowledge search and handover."""
