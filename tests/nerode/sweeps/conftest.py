import pytest

CELL = """
import neural
from torch import nn

def register():
    neural.register_cell("own", lambda inputs, hidden: nn.GRUCell(inputs, hidden))
    return "own"
"""

OWN_STUDY = """
languages = ["=ends.dot"]
cells = ["cell.py:register"]
methods = ["lstar"]
[data]
train = { size = 100, max_length = 8 }
validation = { size = 20, max_length = 8 }
tests = [{ size = 40, min_length = 9, max_length = 12 }]
[training]
max_steps = 60
device = "cpu"
[extraction]
max_queries = 500
prove = false
"""


@pytest.fixture
def own_study(tmp_path):
    """A study of a user's language and cell, each in a file beside it."""
    from automata.dfa import DFA
    from automata.formats import write_dfa

    write_dfa(DFA.from_regex("[ab]*b"), tmp_path / "=ends.dot")
    (tmp_path / "cell.py").write_text(CELL)
    (tmp_path / "own.toml").write_text(OWN_STUDY)
    return tmp_path / "own.toml"


@pytest.fixture
def marks(tmp_path):
    """The folder where cheap jobs leave their marks. Any that a failed test left waiting are let go."""
    (tmp_path / "marks").mkdir()
    yield tmp_path / "marks"
    (tmp_path / "marks" / "go").touch()
