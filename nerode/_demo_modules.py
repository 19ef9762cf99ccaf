"""The demo's ordinary torch modules: each is written and trained as a user's is, and only then wrapped."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from automata._shared.results import Result
from automata.dfa import DFA
from automata.languages import language
from automata.moore import Moore
from extract import Extraction, Verification, extract_dfa, extract_moore, verify
from neural import wrap

_BATCH, _LONGEST = 64, 12
_SECONDS_A_CALL = 5


class Model(nn.Module):
    """An embedding, a GRU, and one logit for each class."""

    def __init__(self, symbols: int, units: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(symbols, 4)
        self.gru = nn.GRU(4, units, batch_first=True)
        self.head = nn.Linear(units, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        states, _ = self.gru(self.embed(tokens))
        logits: Tensor = self.head(states[:, -1])
        return logits


@dataclass(frozen=True, eq=False)
class Example(Result):
    """What was trained, the machine that it learned, and the verdict on it."""

    task: str
    is_target: bool
    extraction: Extraction
    verification: Verification

    def __str__(self) -> str:
        found = self.extraction
        kind = "Moore machine" if isinstance(found.dfa, Moore) else "DFA"
        return (
            f"Trained {self.task}, in a plain torch loop on words of 1 to {_LONGEST} symbols.\n"
            f"Extracted a {found.dfa.n_states}-state {kind} with fidelity {found.fidelity:.4f}. "
            f"It is {'' if self.is_target else 'not '}the correct one.\n"
            f"Does the network itself agree with the correct {kind} on every word?\n{self.verification}"
        )


def classifier(seed: int, device: str | None) -> Example:
    """A module that accepts or rejects."""
    target = DFA.from_regex("[ab]*ab").minimize()
    model = _trained(target, units=4, classes=2, steps=300, seed=seed)
    network = wrap(model, target.alphabet, accepts_empty=False, device=device)
    found = extract_dfa(network, time_limit=_SECONDS_A_CALL, seed=seed, prove=False)
    check = verify(network, target, _SECONDS_A_CALL, seed)
    task = "an nn.GRU to accept the words that end in ab"
    return Example(task, found.dfa.is_equivalent(target), found, check)


def state_tracker(seed: int, device: str | None) -> Example:
    """A module with many classes."""
    target = language("sum-mod3")
    assert isinstance(target, Moore)
    model = _trained(target, units=8, classes=3, steps=400, seed=seed)
    network = wrap(model, target.alphabet, task="classes", device=device)
    found = extract_moore(network, time_limit=_SECONDS_A_CALL, seed=seed, method="merge", prove=False)
    check = verify(network, target, _SECONDS_A_CALL, seed)
    task = "an nn.GRU to sum the digits 0, 1 and 2 modulo 3"
    return Example(task, target.is_equivalent(found.machine), found, check)


def _trained(target: DFA | Moore, units: int, classes: int, steps: int, seed: int) -> Model:
    alphabet = target.alphabet
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = Model(len(alphabet), units, classes)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
        for step in range(steps):
            tokens = torch.randint(len(alphabet), (_BATCH, 1 + step % _LONGEST))
            labels = target.query([alphabet.decode(row) for row in tokens.tolist()])
            loss = nn.functional.cross_entropy(model(tokens), torch.tensor(labels, dtype=torch.long))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return model
