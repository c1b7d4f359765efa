"""The tools that an engine can call. They all run on our side."""
