"""``extract_dfa``: the methods, and the choice among their DFAs."""
