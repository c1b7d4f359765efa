"""One turn. Start with `steps.take_turn`."""
