"""Holding one way of computing logits against another, on a few short words."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch

from automata._shared.arrays import FloatArray
from automata.errors import InputError
from automata.words import Words
from neural._running.devices import placement
from neural._running.forward import Forward
from neural._running.prefixes import run_logits
from neural.protocols import RecurrentSource

# Short, because a chaotic network blows rounding up along a long word. No length equals the batch size.
_LENGTHS = (1, 2, 3, 4, 7)
_BATCH = 6


def _words(forward: Forward) -> Words:
    return Words.random(np.repeat(_LENGTHS, _BATCH), forward.alphabet, seed=0)


def _logits(forward: Forward, words: Words) -> FloatArray:
    return forward.logits(words, partial(_empty_logits, forward))


def _empty_logits(forward: Forward) -> FloatArray:
    logits = forward.empty_logits()
    assert logits is not None
    return logits


def _difference(
    words: Words, ours: FloatArray, theirs: FloatArray, forward: Forward, narrow: bool
) -> str | None:
    """The first word on which two tables of logits differ by more than rounding can explain."""
    device, dtype = placement(forward.module, forward.device)
    left, right = (
        side if forward.readout.scale == "logits" else np.tanh(side / 2) for side in (ours, theirs)
    )
    # A GPU may multiply float32 with ten bits of mantissa.
    share = max(
        16 * torch.finfo(torch.bfloat16 if narrow else dtype).eps, 2e-4 if device.type == "cpu" else 5e-3
    )
    slack = share * (1 + np.abs(right[np.isfinite(right)]).max(initial=0))
    for row, column in np.argwhere(~np.isclose(left, right, rtol=0, atol=slack, equal_nan=True)):
        word, what = words.alphabet.show(words[row]), "margins" if ours.shape[1] == 1 else "logits"
        return f"on the word {word} the {what} are {theirs[row, column]:.6g} and {ours[row, column]:.6g}"
    return None


def difference_from_stepping(
    source: RecurrentSource, forward: Forward, with_empty_word: bool, inexact: Iterable[str] = ()
) -> str | None:
    """How the forward pass differs from stepping through a word, if it does."""
    words = _words(forward)
    if with_empty_word:
        words = Words.stack([words, Words.of([()], words.alphabet)])
    narrow = any("float16" in name for name in inexact)
    difference = _difference(words, run_logits(source, words), _logits(forward, words), forward, narrow)
    return difference and f"its forward pass differs from stepping through the word: {difference}"


def check_batches(forward: Forward) -> Forward:
    """Raise unless a word has the same logits alone as in a batch."""
    words = _words(forward)[-2 * _BATCH :]
    rows = np.array([0, _BATCH - 1, _BATCH + 1, 2 * _BATCH - 1])
    alone = np.concatenate([_logits(forward, words[row : row + 1]) for row in rows])
    if difference := _difference(words[rows], alone, _logits(forward, words)[rows], forward, narrow=False):
        raise InputError(
            f"a word's answer in a batch differs from its answer alone: {difference} "
            "(are the batch and time axes swapped, as by the wrong batch_first, or is the pass random?)"
        )
    return forward


def ignores_the_word(forward: Forward) -> bool:
    return len(np.unique(_logits(forward, _words(forward)[-_BATCH:]), axis=0)) == 1


def reads_one_position(forward: Forward) -> bool:
    """Whether the first symbol alone, or the last one alone, decides the logits of short words."""
    words = _words(forward)
    logits = _logits(forward, words)
    for ends in words.symbols[words.offsets[:-1]], words.symbols[words.offsets[1:] - 1]:
        _, firsts, groups = np.unique(ends, return_index=True, return_inverse=True)
        if len(firsts) < len(words) and np.allclose(logits, logits[firsts[groups]], rtol=1e-4, atol=1e-6):
            return True
    return False
