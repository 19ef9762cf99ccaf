"""The network of an ONNX file."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from automata._shared.arrays import FloatArray
from automata.alphabet import Alphabet
from automata.errors import FormatError, InputError, OracleError
from automata.words import Words
from neural._models.other_readings import FileOptions, OtherReadings
from neural._onnx.module import OnnxModule
from neural._onnx.read import read_onnx
from neural._running.devices import resolve_device
from neural._running.forward import Forward
from neural._running.outputs import UnclearScale
from neural._wrapping.agreement import check_batches
from neural._wrapping.from_forward import ForwardScores, network_of
from neural.network import Network

_THE_FILE_ALONE = (
    "results are about the ONNX file alone, since an exporter keeps only the branches that its example took"
)


def onnx_network(path: Path, alphabet: Alphabet | None, options: FileOptions, device: Any) -> Network:
    where = resolve_device(device)
    try:
        module = OnnxModule(read_onnx(path))
    except InputError as error:
        raise FormatError(f"{path}: {error}") from None
    if alphabet is None:
        raise InputError(f"{path} does not hold its alphabet; give the symbols")
    tokens = options.tokens(alphabet, module.rows)
    readout = options.readout(tokens)
    try:
        assumed = module.settle(tokens, readout)
        module.to(where).eval()
        forward = Forward(module, module, alphabet, tokens, where, readout)
        forward = check_batches(forward.calibrated(None))
    except UnclearScale:
        raise FormatError(
            f"{path}: its outputs lie between 0 and 1, but come from neither a linear layer nor a sigmoid, "
            "so it is unclear which accept; export the model with its logits as the output"
        ) from None
    except (InputError, OracleError) as error:
        raise FormatError(f"{path}: {error}") from None
    subject = f"the recurrence in {path.name} (the file alone, not the model that was exported)"
    network = network_of(forward, None, subject)
    network.assumptions = (_THE_FILE_ALONE, *assumed, *network.assumptions)
    if options.task == "accept":
        margins = partial(_margins, forward, module.rows)
        network._other_readings = OtherReadings(margins, options, tokens, module.rows)
    return network


def _margins(forward: Forward, rows: int | None, options: FileOptions, words: Words) -> FloatArray:
    tokens = options.tokens(forward.alphabet, rows)
    readout = replace(forward.readout, accept_class=options.accept_class)
    return ForwardScores(replace(forward, tokens=tokens, readout=readout))(words)[:, 0]
