"""``extract_chain``: sample the model, search for tables, choose one, and measure it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from automata._shared.arrays import BoolArray
from automata._shared.checks import real_number, whole_number
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.markov import EdgeMarkovChain
from automata.markov._internal import reached, renumbered, steps_to
from extract._chains.fit import FittedTable
from extract._chains.prefixes import PrefixForest
from extract._chains.probing import EdgeProber
from extract._chains.result import ChainExtraction, ChainStop, measured
from extract._chains.sampling import ModelSampler
from extract._chains.search import MAX_STATES, NEGLIGIBLE, ChainSearch
from neural.network import Network, as_oracle

_MAX_SYMBOLS = 4096
_MAX_FLOATS = 2**23  # In the rows of the training words.
_SAMPLE_A_SYMBOL = 15_000
_PROBING_ROUNDS = 4
_FORCED_STOP = 1e-9
_FEW_CUT = 0.01


def extract_chain(
    network: Any,
    max_states: int | None = None,
    time_limit: float | None = 30,
    seed: int = 0,
    *,
    max_length: int = 100,
    sample_size: int | None = None,
    tolerance: float = 0.002,
    progress: Callable[[str], object] | None = None,
) -> ChainExtraction:
    """Extract the edge Markov chain that is closest to a language model, and measure how close.

    It draws words from the model, and finds the best chain that it can of each size. Prefixes with the same
    next-symbol distribution are told apart by their futures. Queries are enough, and hidden states are used
    if there are any. One seed gives one result, unless the time limit cuts a step short.

    Args:
        network: From ``neural.wrap`` or ``neural.load_network``, with ``task="next_symbol"``.
        max_states: Return the best chain of at most this size. No chain has more than 1,024 states.
        time_limit: Seconds for everything, or None.
        seed: Of every random choice.
        max_length: Drawn words are cut at this length. Without ``eos``, the chain's words have this length.
        sample_size: How many symbols to draw for building chains: by default 150,000, and more past an
            alphabet of ten. A third as many again choose among them, and another third measure them.
        tolerance: Each doubling of the states must divide the divergence by ten, or lower it by this many
            nats per symbol. Below a hundredth of it, only a thousandfold drop counts. With 0, the least
            divergence wins whatever its size.
        progress: Called with a few words on the step in hand.
    """
    deadline = Deadline(time_limit)
    network = _language_model(network)
    limit = MAX_STATES if max_states is None else min(whole_number("max_states", max_states, 1), MAX_STATES)
    if sample_size is None:
        sample_size = _SAMPLE_A_SYMBOL * max(len(network.alphabet), 10)
    size = min(whole_number("sample_size", sample_size, 1), _MAX_FLOATS // len(network.alphabet))
    tolerance, progress = real_number("tolerance", tolerance), progress or (lambda _: None)
    rng = np.random.default_rng(whole_number("seed", seed))
    sampler = ModelSampler(network, whole_number("max_length", max_length, 1), rng)

    progress("sampling words")
    training = sampler.draw(size, deadline.share(0.36), with_features=True)
    validation = sampler.draw(size // 3, deadline.share(0.18))
    fresh = sampler.draw(size // 3, deadline.share(0.22))
    search = ChainSearch(training, validation, limit, tolerance)
    finished = _search(search, sampler, rng, deadline.share(0.93), progress)

    progress("measuring")
    choice = search.choice()
    length = None if fresh.can_stop else sampler.max_length
    chosen = measured(_chain(choice, network.alphabet, length), fresh)
    curve = [
        chosen if table is choice else measured(_chain(table, network.alphabet, length), fresh)
        for table in search.front()
    ]
    reason: ChainStop = "approximate"
    if max(choice.loss, choice.loss_on(validation), chosen.divergence) <= NEGLIGIBLE:
        reason = "tested"
    elif search.choice(within_limit=False) is not choice or choice.n_states == MAX_STATES:
        reason = "state_limit"
    if sampler.cut_short or (not finished and reason != "tested"):
        reason = "time_limit"
    return ChainExtraction(
        chain=chosen.chain,
        stop_reason=reason,
        divergence=chosen.divergence,
        standard_error=chosen.standard_error,
        curve=tuple(curve),
        words=fresh.n_words,
        queries=sampler.queries,
        hidden_states=training.features.size > 0,
        seconds=deadline.elapsed,
        assumptions=network.assumptions,
        notes=tuple(_notes(fresh, choice, sampler.max_length, max_length)),
    )


def _language_model(model: Any) -> Network:
    network = as_oracle(model)
    if not isinstance(network, Network) or network.task != "next_symbol":
        raise InputError(
            "extract_chain needs a language model: wrap or load it with task='next_symbol'. "
            "For a classifier, use extract_dfa or extract_moore"
        )
    if network.min_length:
        raise InputError("the model cannot predict the first symbol of a word; give its begin token as bos")
    if len(network.alphabet) > _MAX_SYMBOLS:
        raise LimitError(
            f"extract_chain takes at most {_MAX_SYMBOLS:,} symbols, not {len(network.alphabet):,}"
        )
    return network


def _search(
    search: ChainSearch,
    sampler: ModelSampler,
    rng: np.random.Generator,
    deadline: Deadline,
    progress: Callable[[str], object],
) -> bool:
    """Returns whether every step ended within its share of the time."""
    in_time = []

    def run(name: str, step: Callable[[Deadline], None], share: float) -> None:
        progress(name)
        step(allowed := deadline.share(share))
        in_time.append(not allowed.expired)

    run("merging prefixes", search.merge, 0.25)
    if search.training.features.size:
        run("clustering hidden states", partial(search.cluster, rng), 0.25)
    run("refining", search.refine, 0.7)
    prober = EdgeProber(sampler, search.training.n_words // 2)
    for _ in range(_PROBING_ROUNDS):
        progress("trying rare edges")
        table = search.flawless or search.choice()
        more = None if deadline.expired else prober.probe(search.training, table, deadline.share(0.4))
        if more is None:
            break
        search.learn_from(more, deadline)
        if not search.is_exact:
            run("merging prefixes", search.merge, 0.25)
            run("refining", search.refine, 1)
        if search.flawless is None:  # The model is no small chain, so rarer edges would not show.
            break
    if not all(in_time):
        search.refine(deadline)
    return all(in_time) and not deadline.expired


def _trapped(table: FittedTable, k: int) -> BoolArray:
    """The states from which the walk can never stop."""
    return steps_to(table.targets[:-1].reshape(-1, k), table.rows[:, :k] > 0, table.rows[:, k] > 0) < 0


def _chain(table: FittedTable, alphabet: Alphabet, length: int | None) -> EdgeMarkovChain:
    """The chain of a table, with its states numbered breadth-first."""
    k, rows = len(alphabet), table.rows.copy()
    if length is None:
        rows[_trapped(table, k), k] = _FORCED_STOP
    transitions = table.targets[:-1].reshape(-1, k)
    order = reached(transitions, np.ones(transitions.shape, np.bool_), int(table.targets[-1]))
    transitions, rows = renumbered(transitions, order), (rows / rows.sum(axis=1, keepdims=True))[order]
    if length is None:
        return EdgeMarkovChain(DFA(transitions, rows[:, k] > 0, alphabet), rows[:, :k], rows[:, k])
    return EdgeMarkovChain(DFA(transitions, [True] * len(rows), alphabet), rows, length=length)


def _notes(fresh: PrefixForest, choice: FittedTable, longest: int, max_length: int) -> Iterator[str]:
    if longest < max_length:
        yield f"the model takes no longer words, so max_length is {longest:,}"
    if not fresh.can_stop:
        yield f"the model has no eos, so the chain's words all have {longest:,} symbols; see max_length"
        return
    at_limit = fresh.along_paths(np.ones(len(fresh))) > longest
    cut = fresh.weight[at_limit] @ (1 - fresh.rows[at_limit, -1]) / fresh.n_words
    if cut > _FEW_CUT:
        yield f"{cut:.0%} of the words were cut at max_length, so nothing is measured past {longest:,}"
    if _trapped(choice, fresh.n_symbols).any():
        yield f"the model never stopped after some states; the chain does, with probability {_FORCED_STOP:g}"
