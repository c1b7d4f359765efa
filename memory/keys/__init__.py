"""The key database: wrapped keys, tombstones and keyed hashes, apart from the content."""
