"""NumPy networks whose languages are known exactly."""

import numpy as np


class OneHot:
    """A bare RecurrentSource that runs a DFA. A `blur` adds a fading trace of the word to each state."""

    def __init__(self, dfa, blur=0.0):
        self.dfa, self.alphabet, self.blur = dfa, list(dfa.alphabet), blur

    def start(self, n):
        return np.full(n, self.dfa.start), np.zeros(n)

    def step(self, state, symbols):
        return self.dfa.transitions[state[0], symbols], state[1] / 2 + symbols / len(self.alphabet)

    def select(self, state, rows):
        return state[0][rows], state[1][rows]

    def features(self, state):
        return np.eye(self.dfa.n_states)[state[0]] + self.blur * state[1][:, None]

    def margin(self, state):
        return np.where(self.dfa.accepting[state[0]], 1.0, -1.0)


class ManyClasses(OneHot):
    """The same for a Moore machine whose outputs are 0, 1, 2 and so on."""

    def query(self, words):
        return self.dfa.query(words)

    def logits_at(self, state):
        return np.eye(self.dfa.outputs.max() + 1)[self.dfa.outputs[state[0]]]
