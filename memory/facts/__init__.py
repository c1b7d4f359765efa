"""A customer's facts: reading them, taking in new ones, correcting and forgetting."""
