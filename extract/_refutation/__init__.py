"""The searches for a word that a network gets wrong."""
