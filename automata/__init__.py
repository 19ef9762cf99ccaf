"""Words, DFAs, learners, file formats and edge Markov chains.

Import from the modules, as in ``from automata.dfa import DFA``. This file exports nothing because
automata-lib installs a package of the same name, and the two share it.
"""

__path__ = __import__("pkgutil").extend_path(__path__, __name__)
