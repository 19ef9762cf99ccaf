import gc
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The tests' networks are tiny, and the test processes already fill the cores.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "tests" / "samples"


def pytest_collection_finish():
    """Tracing and compiling make many small objects, and each full collection would walk all of torch."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def brief_length_tests(monkeypatch):
    """For tests in which a proof's pass over one long word plays no part."""
    monkeypatch.setattr("neural._tracing.lengths.LONG_WORD", 50)


@pytest.fixture(scope="session")
def corpus():
    """Other people's automata, words and networks, which are not part of the repository."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("the corpus is absent")
    return SHARED / "corpus"


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("dfa", "info", path)`."""
    from nerode._cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return run
