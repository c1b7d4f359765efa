"""Django loads a database backend from the `base` module of a package."""
