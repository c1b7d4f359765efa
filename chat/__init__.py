"""A turn, its tools and knowledge search, and the doors onto it: the widget and the API."""
