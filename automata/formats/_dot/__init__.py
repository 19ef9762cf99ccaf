"""Automata as Graphviz drawings."""
