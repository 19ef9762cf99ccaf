"""Plumbing for every package. It is the one private folder whose files others may import."""
