"""The words that lead to a machine's states, and those that tell the states apart."""

import numpy as np

from automata._algorithms.outputs import OutputArray, numbered
from automata._shared.arrays import IntArray
from automata.alphabet import Alphabet
from automata.errors import LimitError
from automata.words import Words, offsets_of

MAX_ACCESS_SYMBOLS = 2**27
MAX_SUFFIX_ANSWERS = 2**28


def access_words(table: IntArray, start: int) -> dict[int, tuple[int, ...]]:
    """The columns of the first shortest word to each reachable state, in the order of those words."""
    access: dict[int, tuple[int, ...]] = {start: ()}
    queue, n_symbols = [start], 0
    for state in queue:  # The list grows as states are reached.
        for column, successor in enumerate(table[state].tolist()):
            if successor not in access:
                access[successor] = (*access[state], column)
                queue.append(successor)
                n_symbols += len(access[successor])
        if n_symbols > MAX_ACCESS_SYMBOLS:
            raise LimitError(
                f"the words that lead to the states hold more than {MAX_ACCESS_SYMBOLS:,} symbols"
            )
    return access


class CharacterizingSet:
    """At most ``n`` suffixes that tell apart the states of a minimal machine.

    The empty word comes first. Each later one is a symbol and then an earlier suffix, and is kept if it
    splits a block of states that the earlier ones left together: O(n k) time for each one kept. A
    state's *identifiers* are the suffixes that split its own block.
    """

    def __init__(self, table: IntArray, state_outputs: OutputArray, alphabet: Alphabet) -> None:
        n = len(table)
        words: list[tuple[int, ...]] = [()]
        codes = numbered(state_outputs)
        blocks, n_outputs = codes.astype(np.int64), int(codes.max()) + 1
        answers, members = [codes.astype(np.min_scalar_type(n_outputs))], [np.arange(n)]
        tried, n_blocks = 0, n_outputs
        while n_blocks < n:
            for symbol, successors in enumerate(table.T):
                outputs = answers[tried][successors]
                # The states with one of a block's outputs stay in it. The others move, by output.
                staying = np.empty(n_blocks, outputs.dtype)
                staying[blocks] = outputs
                moving = np.flatnonzero(outputs != staying[blocks])
                if len(moving):
                    split = np.bincount(blocks[moving], minlength=n_blocks) > 0
                    words.append((symbol, *words[tried]))
                    answers.append(outputs)
                    members.append(np.flatnonzero(split[blocks]))
                    new, ranks = np.unique(blocks[moving] * n_outputs + outputs[moving], return_inverse=True)
                    blocks[moving] = n_blocks + ranks
                    n_blocks += len(new)
            tried += 1
            if len(words) * n > MAX_SUFFIX_ANSWERS:
                raise LimitError(
                    f"telling {n:,} states apart takes {len(words):,} suffixes or more, and the limit is "
                    f"{MAX_SUFFIX_ANSWERS:,} for the two numbers' product"
                )
        self.words = Words._from_columns(words, alphabet)
        states = np.concatenate(members)
        used = np.repeat(np.arange(len(words)), [len(group) for group in members])
        self.identifiers: IntArray = used[np.argsort(states, kind="stable")]
        self.counts: IntArray = np.bincount(states)
        self.starts = offsets_of(self.counts)
