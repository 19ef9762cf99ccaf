"""What is to be shown about a network: the outputs that each state of a machine demands of it.

An output is *on* when its score is above 0. For a classifier of words there is one, the margin. A class's
score is its logit's lead over all others, and a next symbol's is the logarithm of its probability over the
threshold.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automata._algorithms import reachable_product
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.dfa import DFA
from automata.moore import Moore
from extract._checker.domain import Domain
from neural._graph import Task

Relation: TypeAlias = Literal["equal", "subset", "superset"]

_WORDING = {
    ("accept", "equal"): "accepts exactly the words of the language",
    ("accept", "subset"): "accepts no word outside the language",
    ("accept", "superset"): "accepts every word of the language",
    ("classes", "equal"): "gives each word the machine's output",
    ("next_symbol", "equal"): "allows exactly the continuations that stay within the language",
    ("next_symbol", "subset"): "allows no continuation that leaves the language",
    ("next_symbol", "superset"): "allows every continuation that stays within the language",
}


@dataclass(frozen=True, eq=False)
class Statement:
    """A claim in the user's terms.

    Attributes:
        specification: Minimal, and with the network's columns.
        classes: For the task ``"classes"``, the machine's output that each logit stands for.
        threshold: For the task ``"next_symbol"``, the probability above which a symbol is allowed.
        stops: Whether a language model has an output for stopping.
    """

    task: Task
    specification: DFA | Moore
    relation: Relation
    domain: Domain
    classes: tuple[int | str | None, ...] = ()
    threshold: float | None = None
    stops: bool = False

    @property
    def scope(self) -> str:
        """The conditions beyond the specification and the relation. A certificate holds this text."""
        conditions = []
        if self.task == "next_symbol":
            conditions.append(f"where a probability above {self.threshold} allows")
            if not self.stops:
                conditions.append("with nothing claimed of stopping")
        if not self.domain.is_everything:
            conditions.append(f"on {self.domain}")
        return ", ".join(conditions)

    def __str__(self) -> str:
        lengths = "at every length" if self.domain.is_everything else ""
        return ", ".join(filter(None, [_WORDING[self.task, self.relation], self.scope, lengths]))

    def demands(self) -> IntArray:
        """For each state of the specification, 1 where an output must be on, -1 where off, and else 0."""
        machine = self.specification
        if isinstance(machine, Moore):
            columns = [self.classes.index(output) for output in machine.outputs.tolist()]
            return np.eye(len(self.classes), dtype=np.int8)[columns]
        wanted, matters = machine.accepting[:, None], np.ones(machine.n_states, np.bool_)
        if self.task == "next_symbol":
            matters = machine.live_states()
            wanted = np.hstack([matters[machine.transitions], wanted[:, : int(self.stops)]])
        signs = np.where(wanted, int(self.relation != "subset"), -int(self.relation != "superset"))
        return np.asarray(signs * matters[:, None], np.int8)


@dataclass(frozen=True, eq=False)
class Claim:
    """A statement as one table, which follows the specification and the domain together.

    The table knows nothing of the domain's ``max_length``, so it demands more than the statement does.

    Attributes:
        machine: Minimal, and started from state 0.
        demand: As ``Statement.demands``, for the states of ``machine``. It is 0 outside the domain.
        free: The state from which nothing is ever demanded again, if there is one.
    """

    statement: Statement
    machine: Moore
    table: IntArray
    demand: IntArray
    free: BoolArray

    @classmethod
    def of(cls, statement: Statement) -> Claim:
        domain = statement.domain.without_end()
        pairs = reachable_product(statement.specification, domain)
        demands = statement.demands()
        rows, kinds = np.unique(np.vstack([demands, 0 * demands[0]]), axis=0, return_inverse=True)
        outputs = kinds.ravel()[np.where(domain.accepting[pairs.right], pairs.left, -1)]
        machine = Moore._adopt(pairs.transitions, outputs, domain.alphabet).minimize()
        table, demand = np.array(machine.transitions), rows[machine.outputs]
        sinks = (table == np.arange(len(table))[:, None]).all(axis=1)
        return cls(statement, machine, table, demand, sinks & ~demand.any(axis=1))

    def score(self, leads: FloatArray) -> FloatArray:
        """An output's score, from each rival's lead over it in each row. It falls as any lead grows."""
        if self.statement.threshold is None:
            return np.asarray(-leads.max(axis=1))
        return np.asarray(-np.logaddexp.reduce(leads, axis=1, initial=0.0) - np.log(self.statement.threshold))

    def scores(self, logits: FloatArray) -> FloatArray:
        """Every output's score, in each row of a table like ``Network.logits``."""
        if self.statement.task == "accept":
            return logits
        if self.statement.threshold is not None:
            total = np.logaddexp.reduce(logits, axis=1, keepdims=True)
            return np.asarray(logits - total - np.log(self.statement.threshold))
        second, first = np.hsplit(np.sort(logits, axis=1)[:, -2:], 2)
        return np.asarray(logits - np.where(logits == first, second, first))

    def answers(self, logits: FloatArray) -> BoolArray:
        """Which outputs are on. Of classes that tie, it is the first."""
        if self.statement.task == "classes":
            return np.asarray(np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None])
        return self.scores(logits) > 0

    def broken(self, states: IntArray, logits: FloatArray) -> BoolArray:
        """Whether each row of logits, given where the machine is in that state, contradicts the claim."""
        return np.asarray((self.demand[states] == np.where(self.answers(logits), -1, 1)).any(axis=1))

    def safety(self, states: IntArray, logits: FloatArray) -> FloatArray:
        """How far each row is from that."""
        demand, scores = self.demand[states], self.scores(logits)
        return np.asarray(np.select([demand > 0, demand < 0], [scores, -scores], np.inf).min(axis=1))
