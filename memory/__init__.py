"""What is kept: keys, transcripts, summaries, facts, profiles, receipts, archives."""
