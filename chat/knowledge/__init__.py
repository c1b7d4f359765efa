"""What a site knows: reading it, keeping it and searching it."""
