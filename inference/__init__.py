"""Requests, engines, embeddings and ranking, as plain Python without Django."""
