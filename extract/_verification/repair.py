"""Training a network further until it is proved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import neural
from automata._shared.checks import whole_number
from automata._shared.clock import Deadline
from automata._shared.extras import require
from automata._shared.results import Result, counted
from automata.alphabet import Word
from automata.dfa import DFA
from automata.errors import InputError
from extract._checker.domain import over
from extract._checker.network import graph_of_network, why_no_graph
from extract._verification.proof_search import out_of_reach
from extract._verification.result import Verification
from extract._verification.verify import verify
from neural._graph import StepGraph
from neural.network import as_oracle

_STEPS_A_ROUND = 1000
_EFFORT_A_ROUND = 0.3  # Each verification gets this much more than the last.
_TRAINING_SHARE = 0.8  # Of a time limit. The rest is for the last verdict.
_FIRST_PENALTY = 0.03  # It doubles each round, up to 1.
_LONGEST_HARD_WORD = 1000
_MOST_COPIES, _HARD_SYMBOLS = 16, 20_000  # Hard words are repeated, up to either limit.


@dataclass(frozen=True, eq=False)
class Repair(Result):
    """The last network of a repair, and the verdict on it.

    Attributes:
        network: A retrained copy, or the given network if no round was made.
        verification: The verdict on ``network``, with the certificate if it is proved.
        stop_reason: ``"proved"``, ``"round_limit"`` or ``"time_limit"``.
        rounds: The rounds of training.
        verdicts: The verdict before each round, and after the last.
        counterexamples: The wrong words that were found on the way.
    """

    network: Any = field(metadata={"json": False})
    verification: Verification
    stop_reason: str
    rounds: int
    verdicts: tuple[str, ...]
    counterexamples: tuple[Word, ...] = field(repr=False)

    def __str__(self) -> str:
        limit = "" if self.stop_reason == "proved" else f", at the {self.stop_reason.replace('_', ' ')}"
        return f"after {counted(self.rounds, 'round')} of repair{limit}:\n{self.verification}"


def repair(
    network: Any,
    dfa: DFA,
    max_rounds: int = 12,
    time_limit: float | None = None,
    seed: int = 0,
    *,
    progress: Callable[[str], object] | None = None,
) -> Repair:
    """Retrain a copy of a network until ``verify`` proves that it equals the DFA, or a limit is reached.

    Each round trains on words of the DFA and on the counterexamples so far, with a penalty, heavier each
    time, that pulls the hidden states of each DFA state together. Without a time limit, the same arguments
    give the same network. It needs torch.

    The copy of a wrapped module has the module's own class, so its weights go back with
    ``module.load_state_dict(result.network.module.state_dict())``. Frozen parameters stay as they are.
    """
    end, max_rounds = Deadline(time_limit), whole_number("max_rounds", max_rounds)
    deadline = end.share(_TRAINING_SHARE)
    network = as_oracle(network)
    language = over(_provable_graph(network).alphabet, dfa, "the DFA").minimize()
    verdicts: list[str] = []
    counterexamples: list[Word] = []
    hard_words: list[Word] = []
    while True:
        done = len(verdicts)
        # The last network gets a verdict even if training has overrun its share.
        check = verify(network, dfa, max(end.remaining, 0.5), seed, effort=_EFFORT_A_ROUND * (1 + done))
        verdicts.append(check.verdict)
        if check.counterexample is not None:
            counterexamples.append(check.counterexample)
            hard_words += _hard_words(check.counterexample, check)
        if check.verdict == "proved" or done == max_rounds or deadline.expired:
            limit = "time_limit" if deadline.expired else "round_limit"
            reason = "proved" if check.verdict == "proved" else limit
            return Repair(network, check, reason, done, tuple(verdicts), tuple(counterexamples))
        if progress is not None:
            progress(f"Round {done + 1} of repair; the last verdict was {check.verdict}")
        training, tighten = require("neural._training"), min(_FIRST_PENALTY * 2**done, 1.0)
        if training.is_continued(network):
            initial = _without_memory_gate(network) if done == 1 else network
            network = _trained(initial, language, hard_words, tighten, seed + 1 + done, deadline)
        else:
            word = check.counterexample
            drifts = done > 0 and (word is None or len(word) > training.RETRAINED_LENGTH)
            network = training.retrained(
                network, language, hard_words, tighten, seed + 1 + done, deadline, drifts
            )


def _provable_graph(network: Any) -> StepGraph:
    graph = graph_of_network(network)
    if graph is None:
        raise InputError(f"no repair could end in a proof, because {why_no_graph(network)}")
    if graph.task != "accept":
        raise InputError(f"repair takes a classifier of words, and this network's task is {graph.task!r}")
    if graph.weights is None and (reason := out_of_reach(graph)):
        raise InputError(f"no repair could end in a proof, because {reason}")
    return graph


def _trained(
    network: Any, dfa: DFA, hard_words: list[Word], tighten: float, seed: int, deadline: Deadline
) -> Any:
    """One round for a network of our own, which the compiled trainer takes."""
    recipe = neural.Recipe(
        learning_rate=0.02, max_steps=_STEPS_A_ROUND, margin=None, patience=None, prefix_decay=0
    )
    copies = min(_MOST_COPIES, 1 + _HARD_SYMBOLS // (1 + sum(map(len, hard_words))))
    return neural.train(
        dfa,
        seed=seed,
        recipe=recipe,
        initial=network,
        extra=hard_words * copies or None,
        tighten=tighten,
        device=getattr(network, "device", None),
        time_limit=deadline.remaining,
    ).network


def _without_memory_gate(network: Any) -> Any:
    """The network with the gate that keeps its old state shut, so far that no gradient reopens it.

    Under the penalty that gate learns to hold the state still. It never does so exactly, and the slow drift
    that is left is either a fault on very long words or an obstacle to the proof.
    """
    weights = network.weights()
    layer = weights.layers[0]
    if layer.kind not in ("gru", "lstm"):
        return network
    gate, tensors = slice(len(layer.h0), 2 * len(layer.h0)), {k: t.copy() for k, t in layer.tensors.items()}
    for name, tensor in tensors.items():
        tensor[gate] = -30.0 if name == "bias_ih" else 0.0
    shut = replace(weights, layers=(replace(layer, tensors=tensors),))
    return require("neural._wrapping").from_weights(shut, getattr(network, "device", None))


def _hard_words(word: Word, check: Verification) -> list[Word]:
    """The word and a longer one of its family. Of a very long word, the start shows how the drift begins."""
    longer = [] if check.family is None else [check.family.word(min(2 * check.family.first + 2, 200))]
    return [hard[:_LONGEST_HARD_WORD] for hard in (word, *longer)]
