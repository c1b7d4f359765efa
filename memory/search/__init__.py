"""Finding messages and customers among what is sealed."""
