"""Nerode's own classifier, and the files that networks are loaded from."""
