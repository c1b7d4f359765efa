"""Passing a session between the agent and staff."""
