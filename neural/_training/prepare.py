"""From what a user hands to ``train`` to data sets and an untrained model."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from automata import languages
from automata._shared.arrays import flat_array
from automata.alphabet import Symbol
from automata.datasets import Dataset, Splits, make_splits, split_words
from automata.datasets._internal import Labeller
from automata.dfa import DFA
from automata.errors import InputError
from automata.formats import Samples
from automata.moore import Moore
from automata.words import Words
from neural._models.classifier import Architecture, Classifier
from neural._running.devices import CPU
from neural._wrapping.module_source import SelfDescribing
from neural.protocols import Inspectable, RecurrentSource
from neural.weights import Weights

_MAX_DEFAULT_SIZE = 128
_SIZE_WITHOUT_A_DFA = 32
_VALIDATION_SHARE = 0.1
_RUNS_SHARE = 0.2


def _labelled(
    given: Any, alphabet: Iterable[Symbol] | None, argument: str, language: Labeller | None = None
) -> Dataset:
    """A data set from any of the ways to give labelled words."""
    if isinstance(given, Dataset):
        return given
    if isinstance(given, Mapping):
        given = list(given), list(given.values())
    if isinstance(given, tuple) and len(given) == 2:
        # Not as Samples, in which -1 would drop the word as unlabelled, and there are no classes.
        labels = flat_array("labels", given[1])
        return Dataset(Samples(given[0], np.zeros(labels.shape), alphabet).words, labels, language)
    if not isinstance(given, Samples):
        raise InputError(
            f"{argument} must be a Dataset, Samples, a pair (words, labels) or a dict from words to labels, "
            f"not {given!r:.60}"
        )
    known = given.labelled()
    words = known.words if alphabet is None else Words.of(known.words, alphabet)
    return Dataset(words, known.labels == 1)


def splits_of(given: Any, alphabet: Iterable[Symbol] | None, validation: Any, seed: int) -> Splits:
    """The training and validation words for one seed."""
    if isinstance(given, str):
        try:
            given = languages.language(given)
        except InputError as error:
            cure = "for a pattern pass DFA.from_regex(...), and for a file read_dfa(...) or read_samples(...)"
            raise type(error)(f"{error}; {cure}") from None
    if isinstance(given, DFA | Moore) and alphabet is not None:
        given = given.with_alphabet(alphabet)
    if isinstance(given, Labeller):
        if validation is not None:
            raise InputError(
                "words drawn from a language could repeat your validation words; "
                "give the training words too, as a Dataset"
            )
        splits = make_splits(given, tests=(), seed=seed)
        given = _with_long_runs(splits, given, seed) if isinstance(given, Moore) else splits
    if isinstance(given, Splits):
        splits = given
    else:
        data = _labelled(
            given, alphabet, "language, unless it is a machine, a Dyck language or a built-in name,"
        )
        if validation is None:
            splits = split_words(data, validation=_VALIDATION_SHARE, test=0.0, seed=seed)
        else:
            splits = Splits(data, data[:0])
        if isinstance(given, Samples) and len(given) > len(data):
            note = f"{len(given) - len(data):,} of the {len(given):,} words have no label, and were left out"
            splits = replace(splits, notes=(*splits.notes, note))
    if validation is not None:
        splits = replace(splits, validation=beside(splits.train, validation, "validation"))
    if not len(splits.train) or not len(splits.validation):
        raise InputError(
            f"there are {len(splits.train):,} words to train on and {len(splits.validation):,} to validate "
            "on; give more words, or give validation words"
        )
    return splits


def _with_long_runs(splits: Splits, machine: Moore, seed: int) -> Splits:
    """Add words in which one symbol is far commoner than the others.

    Uniform words have no long runs, so a flip-flop trained on them alone forgets after some 20 reads.
    """
    rng, k = np.random.default_rng([seed, 1]), len(machine.alphabet)
    known, parts = {*splits.train.words, *splits.validation.words}, []
    for part in (splits.train, splits.validation):
        words = part.words[: int(_RUNS_SHARE * len(part))]
        favourites, kept_shares = rng.integers(k, size=len(words)), rng.random(len(words)) ** 2
        kept = rng.random(len(words.symbols)) < np.repeat(kept_shares, words.lengths)
        symbols = np.where(kept, words.symbols, np.repeat(favourites, words.lengths))
        fresh = [
            word for word in dict.fromkeys(Words(symbols, words.offsets, words.alphabet)) if word not in known
        ]
        known.update(fresh)
        parts.append(Dataset.labelled(Words.stack([part.words, Words.of(fresh, words.alphabet)]), machine))
    return replace(splits, train=parts[0], validation=parts[1])


def beside(train: Dataset, given: Any, argument: str) -> Dataset:
    """More words for the same problem as ``train``. Where its language is known, they need no labels."""
    if isinstance(given, Words | list):
        if train.language is None:
            raise InputError(f"no language is known that could label {argument}; give a pair (words, labels)")
        return Dataset.labelled(Words.of(given, train.alphabet), train.language)
    data = _labelled(given, train.alphabet, argument, train.language)
    return Dataset(Words.of(data.words, train.alphabet), data.labels, train.language)


def default_hidden_size(language: object) -> int:
    if isinstance(language, Moore):
        return min(max(2 * language.minimize().n_states, _SIZE_WITHOUT_A_DFA), _MAX_DEFAULT_SIZE)
    if isinstance(language, DFA):
        return min(2 * language.minimize().n_states, _MAX_DEFAULT_SIZE)
    return _SIZE_WITHOUT_A_DFA


@torch.no_grad()
def initialize(model: Classifier, scheme: str, generator: torch.Generator) -> None:
    """Draw the weights from our own generator. A registered cell keeps those that it gave itself."""
    if isinstance(model.inputs, nn.Parameter):
        model.inputs.normal_(generator=generator)
    modules = (model.cell, model.head) if model._built_in else (model.head,)
    bound = model.head.in_features**-0.5
    for name, tensor in (pair for module in modules for pair in module.named_parameters()):
        if scheme == "torch" and name.startswith(("weight", "bias")):
            tensor.uniform_(-bound, bound, generator=generator)
        elif name.startswith("weight"):
            nn.init.xavier_uniform_(tensor, generator=generator)
        else:
            tensor.fill_(1.0)


def continued(initial: Any, data: Dataset) -> Classifier:
    """A float32 copy of a network on the CPU, as a classifier that can be trained further."""
    module = getattr(initial, "module", initial)
    model = copy.deepcopy(module) if isinstance(module, Classifier) else _converted(initial)
    data.alphabet.columns_in(model.alphabet)
    if (own := model._architecture.classes) != data.n_classes:
        gives, needed = (f"{n:,} classes" if n else "yes or no" for n in (own, data.n_classes))
        raise InputError(f"the initial network gives {gives}, but the labels are {needed}")
    return model.to(CPU, torch.float32).requires_grad_()


def is_continued(network: Any) -> bool:
    """Whether ``train`` can go on from a network, and no module of the user's is lost by that."""
    module = getattr(network, "module", None)
    is_plain = isinstance(network, Inspectable) and not _beyond_a_classifier(network.weights())
    return module is None or (is_plain and isinstance(module, SelfDescribing))


def _beyond_a_classifier(weights: Weights[Any]) -> str | None:
    obstacles = {
        f"{len(weights.layers)} layers": len(weights.layers) > 1,
        "relu units": weights.layers[0].kind == "relu",
        "a projection": "weight_hr" in weights.layers[0].tensors,
        "a token for the empty word": weights.empty is not None,
        "an end token": weights.end is not None,
    }
    return next((name for name in obstacles if obstacles[name]), None)


def _converted(network: Any) -> Classifier:
    """Somebody else's network as ours. A begin token becomes part of the start state."""
    advice = "only a network of one tanh, LSTM, GRU, O2RNN or MIRNN layer can be trained further"
    if not (isinstance(network, Inspectable) and isinstance(network, RecurrentSource)):
        raise InputError(f"{advice}, and the arithmetic of {network!r:.60} is not known")
    weights = network.weights()
    layer = weights.layers[0]
    if obstacle := _beyond_a_classifier(weights):
        raise InputError(f"{advice}, and this one has {obstacle}")
    cell, hidden = "elman" if layer.kind == "tanh" else layer.kind, len(layer.h0)
    model = Architecture(cell, hidden, weights.inputs.shape[1]).build(weights.alphabet)
    signs = np.array([[1.0]] if len(weights.head_bias) == 1 else [[-1.0, 1.0]])
    start = network.features(network.start(1)).reshape(-1, hidden)
    arrays = {f"cell.{name}": array for name, array in layer.tensors.items()}
    arrays |= zip(("cell.h0", "cell.c0"), start, strict=False)
    arrays |= {
        "inputs": weights.inputs,
        "head.weight": signs @ weights.head_weight,
        "head.bias": signs @ weights.head_bias,
    }
    model.load_state_dict({name: torch.tensor(array, device=CPU) for name, array in arrays.items()})
    return model
