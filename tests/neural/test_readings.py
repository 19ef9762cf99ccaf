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
from neural import load_network, wrap
from tests.conftest import ROOT
from tests.neural.matching import assert_matches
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


def test_a_verdict_names_the_assumed_wiring(latch, cli, tmp_path):
    """The file may as well be that of a model that pools over time, of which these verdicts are false."""
    wiring = "the assumed wiring (embedding, 1 tanh RNN layer, a linear head on the last state)"
    model, proof = [latch(), "--alphabet", "a,b", "--spec"], tmp_path / "proof.json"
    assert cli("verify", *model, HAS_B, "--certificate", proof).out.startswith(f"proved: {wiring} accepts")
    assert cli("verify", *model, HAS_B, "--check", proof).out.startswith(f"certificate accepted: {wiring}")
    refuted = cli("verify", *model, f"{HAS_B}|a").out.splitlines()[0]
    assert refuted == f"refuted: the network rejects a, which is in the language, under {wiring}"
    report = cli("audit", *model, HAS_B, "--time-limit", 1).out
    assert report.startswith("Under the assumed wiring, ")
    assert f"This is about {wiring}." in next(line for line in report.splitlines() if "Verdict:" in line)


def test_a_module_that_was_trained_with_an_end_token():
    """One unit is the latch. The head reads another, which copies it only at the end token."""
    module = seeded(Classifier, nn.RNN, rows=4, embed=False)
    for tensor in module.parameters():
        tensor.data.zero_()
    module.rnn.weight_ih_l0.data[:2] = torch.tensor([[-1, 0, -1, 10], [0, 0, 20, 0]]).float()
    module.rnn.weight_hh_l0.data[:2, 0] = 4
    module.rnn.bias_ih_l0.data[:2] = torch.tensor([-1, -20])
    module.fc.weight.data[0, 1] = 3
    language, tokens = DFA.from_regex(HAS_B), {"token_ids": {"a": 0, "<s>": 1, "</s>": 2, "b": 3}, "bos": 1}

    without = wrap(module, "ab", **tokens)
    assert verify(without, language).verdict == "refuted"
    assert any("input rows 2;" in s and "give bos or eos" in s for s in without.assumptions)
    network = wrap(module, "ab", **tokens, eos=2)
    assert not any("input rows" in sentence for sentence in network.assumptions)
    assert verify(network, language).verdict == "proved"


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
