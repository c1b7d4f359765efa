"""A small shop's page, with the widget and its knowledge."""
