"""What is to be shown about a network: the answer that each state of a DFA demands of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError, UnknownSymbolError

Relation: TypeAlias = Literal["equal", "subset", "superset"]

WORDING = {
    "equal": "accepts exactly the words of the language",
    "subset": "accepts no word outside the language",
    "superset": "accepts every word of the language",
}


@dataclass(frozen=True, eq=False)
class Claim:
    """The network's language stands in ``relation`` to that of ``dfa``.

    ``dfa`` is minimal and has the network's columns. ``demand[q]`` is 1 where the network must accept, -1
    where it must reject, and 0 where it may do either. From a ``free`` state nothing is ever demanded again.
    """

    dfa: DFA
    relation: Relation
    table: IntArray
    demand: IntArray
    free: BoolArray

    @classmethod
    def of(cls, dfa: DFA, alphabet: Alphabet, relation: Relation) -> Claim:
        if not isinstance(dfa, DFA):
            raise InputError(f"a network is verified against a DFA, not against {dfa!r}")
        if relation not in get_args(Relation):
            raise InputError(f"relation must be 'equal', 'subset' or 'superset', not {relation!r}")
        try:
            dfa = dfa.with_alphabet(alphabet).minimize()
        except UnknownSymbolError:
            raise InputError(
                f"the DFA reads {dfa.alphabet}, but the network reads {alphabet}; give both the same symbols"
            ) from None
        demand = np.where(dfa.accepting, int(relation != "subset"), -int(relation != "superset"))
        sinks = (dfa.transitions == np.arange(dfa.n_states)[:, None]).all(axis=1)
        return cls(dfa, relation, np.array(dfa.transitions), demand.astype(np.int32), sinks & (demand == 0))

    def broken(self, states: IntArray, accepted: BoolArray) -> BoolArray:
        """Whether each answer, given where the DFA is in that state, contradicts the claim."""
        return np.asarray(self.demand[states] == np.where(accepted, -1, 1))
