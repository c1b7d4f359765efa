"""Ranking of facts and knowledge passages, by words and vectors together."""
