"""What a checkpoint cannot tell: its tokens, its classes and its wiring."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from automata.dfa import DFA
from automata.errors import InputError
from automata.formats import Samples, write_samples
from automata.words import Words
from extract import verify
from nerode._cli import main
from neural import load_network
from tests.conftest import ROOT
from tests.neural.test_wrap import assert_matches
from tests.neural.user_models import Classifier, seeded

HAS_B = "a*b[ab]*"


@pytest.fixture
def latch(tmp_path):
    """A checkpoint of one Elman unit. With these defaults it accepts the words that hold a b."""

    def save(rows=(0, 1), recurrent=4, bias=-1, head=(3, -0.5)):
        numbers = {"rnn.weight_ih_l0": [[10]], "rnn.weight_hh_l0": [[recurrent]], "rnn.bias_ih_l0": [bias]}
        numbers |= {"rnn.bias_hh_l0": [0], "embedding.weight": [[row] for row in rows]}
        numbers |= {"fc.weight": [[head[0]]], "fc.bias": [head[1]]}
        torch.save({name: torch.tensor(value).float() for name, value in numbers.items()}, tmp_path / "m.pt")
        return str(tmp_path / "m.pt")

    return save


@pytest.mark.parametrize("logits", [1, 2])
def test_an_end_token_and_the_accepting_class(tmp_path, logits):
    module = seeded(Classifier, nn.LSTM, rows=4, logits=logits)
    torch.save(module.state_dict(), tmp_path / "model.pt")
    network = load_network(tmp_path / "model.pt", "ab", bos=0, eos=3, accept_class=0)
    assert_matches(network, module, (1, 2), [0], lambda ids: -module(nn.functional.pad(ids, (0, 1), value=3)))
    with pytest.raises(InputError, match="accept_class"):
        load_network(tmp_path / "model.pt", "ab", bos=0, eos=3, accept_class=2)


def test_a_proof_names_the_assumed_wiring(latch):
    first_line = str(verify(load_network(latch(), "ab"), DFA.from_regex(HAS_B))).splitlines()[0]
    wiring = "embedding, 1 tanh RNN layer, a linear head on the last state"
    assert first_line.startswith(f"proved: the assumed wiring ({wiring}) accepts exactly")


@pytest.mark.parametrize("options", [{}, {"token_ids": [1, 2]}])
def test_unused_rows_are_reported(latch, options):
    def warned(**more):
        sentences = load_network(latch(rows=(0, 0, 1)), "ab", **options, **more).assumptions
        return any("no symbol or option uses" in s and "bos or eos" in s for s in sentences)

    assert warned()
    assert not warned(eos=0)


MISREAD = [
    ({"head": (-3, 0.5)}, {"accept_class": 0}),
    ({"recurrent": 1, "bias": 0, "head": (1, -5)}, {"nonlinearity": "relu"}),
    ({"rows": (-9, 0, 1), "bias": 1}, {"bos": 0}),
    ({"rows": (0, 1, -9), "bias": 1, "head": (-3, 0.5)}, {"bos": 2, "accept_class": 0}),
]


@pytest.mark.parametrize(("weights", "options"), MISREAD)
def test_a_refutation_hints_at_a_reading_that_fits(latch, weights, options):
    language = DFA.from_regex(HAS_B)
    network = pickle.loads(pickle.dumps(load_network(latch(**weights), "ab")))
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    assert any(f"try {flags}, which gets 100%" in note for note in verify(network, language).notes)
    words = Words.up_to(6, "ab", min_length=1)
    assert (load_network(latch(**weights), "ab", **options).query(words) == language.query(words)).all()


@pytest.mark.parametrize("pattern", ["a*(ba*ba*)*", f"{HAS_B}|aaaa"])
def test_no_hint_for_a_network_that_is_simply_wrong(latch, pattern):
    result = verify(load_network(latch(rows=(0.3, 0, 1)), "ab"), DFA.from_regex(pattern))
    assert result.verdict == "refuted"
    assert not result.notes


def test_the_commands_hint_and_take_the_flags(latch, tmp_path, capsys):
    model = [latch(rows=(0, 1, 0), head=(-3, 0.5)), "--alphabet", "a,b", "--eos", "2"]
    words = Words.random(np.arange(200) % 5 + 1, "ab", seed=0)
    write_samples(Samples(words, DFA.from_regex(HAS_B).query(words)), data := tmp_path / "words.tsv")
    for command in (
        ["verify", "--spec", HAS_B],
        ["extract", "--data", str(data), "--time-limit", "1"],
        ["audit", "--data", str(data), "--time-limit", "1"],
    ):
        main([*command, *model])
        assert "may be misread: try --accept-class 0," in " ".join(capsys.readouterr().out.split())
    assert main(["verify", *model, "--spec", HAS_B, "--accept-class", "0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "proved"


def test_a_factory_takes_the_flags(tmp_path):
    from nerode._models import open_network

    (tmp_path / "mine.py").write_text(
        "from tests.neural.user_models import Classifier, seeded\nmake = lambda: seeded(Classifier, rows=3)"
    )
    network, module = (
        open_network(f"{tmp_path}/mine.py:make", "a,b", eos=2, accept_class=0),
        seeded(Classifier, rows=3),
    )
    assert_matches(network, module, call=lambda ids: -module(nn.functional.pad(ids, (0, 1), value=2)))


def test_a_device_turns_tf32_off_however_it_was_turned_on():
    """In a process of its own, because the settings are global and not all can be put back."""
    script = """if True:
        import torch
        from nerode._models import keep_full_precision
        from neural._running.devices import reduced_precision
        backends = torch.backends
        settings = [(backends.cuda.matmul, "allow_tf32", True), (backends.cudnn, "allow_tf32", True)]
        if hasattr(backends, "fp32_precision"):
            places = backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn, backends
            settings += [(place, "fp32_precision", "tf32") for place in places]
        for setting in settings:
            setattr(*setting)
            keep_full_precision()
            assert not reduced_precision(torch.device("cuda")), setting
            assert not backends.cuda.matmul.allow_tf32 and not backends.cudnn.allow_tf32
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
