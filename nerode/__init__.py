"""The command line. The algorithms are in `automata`, `bounds`, `neural` and `extract`."""
