"""``extract_chain``: from a language model to an edge Markov chain."""
