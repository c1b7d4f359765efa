"""Signing in, first-run setup, and the pages where admins configure a site."""
