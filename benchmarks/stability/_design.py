"""The grid and its budgets. Every limit counts steps, states or queries, and none counts seconds."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

from automata import languages
from automata.dfa import DFA
from nerode._sweeps import Settings
from neural import Recipe

# The paper's data follow Bhattamishra's Tomita 3.
TOMITA = ("tomita1", "tomita2", "tomita3-adjacent", "tomita4", "tomita5", "tomita6", "tomita7")
DYCK = ("dyck2", "dyck3", "dyck6", "dyck8")
CELLS = ("lstm", "gru", "o2rnn", "mirnn")
GATED = CELLS[:2]
METHODS = ("kmeans", "som", "lstar", "auto")
MULTIPLES = (1, 2, 3, 4, 5)
FEATURED = 2  # The multiple at which the paper compares deviations.
PARTIAL_ACCURACY = 0.8501  # More than 85%, on up to 10,000 validation words.

ANNEALED = "annealed"  # The recipe of the Dyck networks whose rejected words are random.
DIVERGED = "diverged"  # The training_stop of a network that has no measurements.
IDENTITY = ("language", "cell", "hidden_size", "multiple", "training", "recipe", "seed")


@dataclass(frozen=True)
class Design:
    """One size of the study. The defaults are the full one."""

    tomita: tuple[str, ...] = TOMITA
    dyck: tuple[str, ...] = DYCK
    sgd: tuple[str, ...] = ("tomita6",)
    cells: tuple[str, ...] = CELLS
    multiples: tuple[int, ...] = MULTIPLES
    annealed_multiples: tuple[int, ...] = (1, 2, 3, 4)
    seeds: int = 10
    train_words: int = 10_000  # The other bins have a fifth as many, and Dyck's bins are twice as large.
    steps: int = 3_000
    dyck_steps: int = 15_000
    annealed_steps: int = 6_000
    partial_steps: int = 1_000
    sgd_steps: int = 15_000
    max_states: int = 250
    max_queries: int = 20_000

    def jobs(self) -> list[Settings]:
        default = Recipe(max_steps=self.steps, patience=1_000)
        partial = dataclasses.replace(default, max_steps=self.partial_steps)
        sgd = Recipe.named("stability", max_steps=self.sgd_steps)
        parts = [
            (self.tomita, self.multiples, "full", "default", default),
            (self.dyck, self.multiples, "full", "default", Recipe(max_steps=self.dyck_steps)),
            (self.tomita, self.multiples, "partial", "default", partial),
            (self.sgd, (FEATURED,), "full", "sgd", sgd),
            (self.dyck, self.annealed_multiples, "full", ANNEALED, annealed(self.annealed_steps)),
        ]
        return [
            {
                "language": name,
                "cell": cell,
                "hidden_size": multiple * unit_of(name),
                "multiple": multiple,
                "training": training,
                "recipe": recipe_name,
                "seed": seed,
                "optimization": recipe.to_dict(),
                "stop_accuracy": PARTIAL_ACCURACY if training == "partial" else None,
                **self._budgets(name),
            }
            for names, multiples, training, recipe_name, recipe in parts
            for name, cell, multiple, seed in itertools.product(
                names, self.cells, multiples, range(self.seeds)
            )
        ]

    def _budgets(self, name: str) -> dict[str, Any]:
        unit = unit_of(name)
        return {
            "train_words": self.train_words * (2 if name in DYCK else 1),
            "input_size": 2 * unit + 3 if name in DYCK else 4,  # As the paper's parameter counts imply.
            "clusters": [multiple * unit for multiple in MULTIPLES],
            "auto_clusters": [multiple * unit for multiple in (2, 5, 10)],
            "max_states": self.max_states,
            "max_queries": self.max_queries,
        }


def annealed(steps: int) -> Recipe:
    """The default recipe, but with one cycle of the rate and with equal weight on every prefix.

    The cycle peaks at 25 times its first rate, which is the default recipe's constant one.
    """
    return Recipe(
        schedule="one-cycle",
        learning_rate=Recipe().learning_rate / 25,
        prefix_decay=0.0,
        max_steps=steps,
        validate_every=500,
        patience=None,
    )


def unit_of(name: str) -> int:
    """The paper's n: the states of the minimal DFA, or the kinds of bracket."""
    language = languages.language(name)
    return language.n_states if isinstance(language, DFA) else language.k


DESIGNS = {
    "full": Design(),
    "quick": Design(
        tomita=("tomita4", "tomita6"),
        dyck=("dyck2",),
        cells=("lstm", "o2rnn"),
        multiples=(2, 4),
        annealed_multiples=(2, 4),
        seeds=2,
        train_words=2_000,
        steps=600,
        dyck_steps=600,
        annealed_steps=600,
        partial_steps=300,
        sgd_steps=200,
        max_states=50,
        max_queries=5_000,
    ),
    "tiny": Design(
        tomita=("tomita4",),
        dyck=("dyck2",),
        cells=("gru",),
        multiples=(2,),
        annealed_multiples=(2,),
        seeds=1,
        train_words=500,
        steps=400,
        dyck_steps=400,
        annealed_steps=400,
        partial_steps=300,
        sgd_steps=10,
        max_states=12,
        max_queries=1_000,
    ),
}
