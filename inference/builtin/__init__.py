"""The built-in engine: extractive, with no language model."""
