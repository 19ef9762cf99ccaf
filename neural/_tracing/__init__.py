"""Recovering a step graph from a torch forward pass, and testing that it holds at every length.

``passes`` runs the pass on short words whose symbols are unknowns, and ``operators`` follows each number as
an expression. ``recurrence`` finds the step that repeats, and ``vectorize`` writes it as programs.
``recover`` joins these. ``lengths`` then looks for signs that longer words are treated in another way.
"""
