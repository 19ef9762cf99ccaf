"""``nerode verify``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from automata.errors import InputError
from nerode import _console, _options
from nerode._commands import option
from nerode._destinations import check_destination, protect_inputs
from nerode._models import open_network


def command(
    model: _options.Model,
    spec: Annotated[
        str, option("SPEC", f"{_options.SPEC_HELP} With --task classes, a Moore machine's name (s3) or file.")
    ],
    relation: Annotated[
        str,
        option(
            "equal|subset|superset",
            "subset: no word outside the language is accepted. superset: none inside is rejected.",
        ),
    ] = "equal",
    within: Annotated[str | None, option("LANGUAGE", f"Only its words count. {_options.SPEC_HELP}")] = None,
    min_length: Annotated[int, option("N", "Shorter words do not count.", min=0)] = 0,
    max_length: Annotated[int | None, option("N", "Longer words do not count.", min=0)] = None,
    threshold: Annotated[
        float | None, option("P", "A language model allows what is likelier than this. By default 0.01.")
    ] = None,
    skip_empty_word: Annotated[
        bool, typer.Option("--skip-empty-word", help="Take the network's answer for the empty word as right.")
    ] = False,
    certificate: Annotated[Path | None, option("FILE", "Save the proof here, if there is one.")] = None,
    check: Annotated[Path | None, option("FILE", "Only check this saved proof; do not search.")] = None,
    time_limit: Annotated[
        float | None, option("SECONDS", "By default 30, or none with --effort.", min=0)
    ] = None,
    effort: Annotated[
        float | None, option("WORK", "A limit that ignores the clock. 1 is roughly a second.", min=0)
    ] = None,
    seed: _options.Seed = 0,
    alphabet: _options.AlphabetText = None,
    token_ids: _options.TokenIds = None,
    bos: _options.Bos = None,
    eos: _options.Eos = None,
    empty_token: _options.EmptyToken = None,
    accept_class: _options.AcceptClass = 1,
    task: _options.Task = "accept",
    nonlinearity: _options.Nonlinearity = "tanh",
    activations: _options.Activations = None,
    device: _options.Device = None,
    ignore: _options.Ignore = None,
    as_json: _options.Json = False,
) -> int:
    """Prove or refute that a network matches a language or a Moore machine.

    The language must be regular. A verdict covers every word, at every length, unless --within, --min-length
    or --max-length narrows it.
    The exit status is 0 if proved, 1 if refuted, and 3 if unknown or if --check refuses the certificate.

    Example: nerode verify network.safetensors --spec tomita4 --certificate proof.json
    """
    import extract
    from automata.dfa import DFA
    from nerode._proving import STATUS
    from nerode._spec import read_finite, read_regular

    if relation not in ("equal", "subset", "superset"):
        raise InputError(f"--relation is equal, subset or superset, not {relation!r}")
    if certificate is not None and check is not None:
        raise InputError("--certificate saves a new proof and --check checks a saved one; give one of them")
    check_destination(certificate)
    protect_inputs(certificate, "certificate", model, spec, within)
    saved = None if check is None else extract.read_certificate(check)
    network = open_network(
        model,
        alphabet,
        token_ids,
        bos,
        empty_token,
        nonlinearity,
        device,
        ignore,
        eos,
        accept_class,
        task,
        activations,
    )
    machine = read_finite(spec, network.alphabet)
    assumptions = list(getattr(network, "assumptions", ()))
    if skip_empty_word and not min_length:
        if not isinstance(machine, DFA) or not _judges_the_empty_word(network):
            min_length = 1
        elif network.accepts(()) != machine.accepts(()):
            machine ^= DFA.from_words([()], machine.alphabet)
            assumptions.append(f"the empty word {'is' if machine.accepts(()) else 'is not'} in the language")
    claim: dict[str, Any] = {
        "relation": relation,
        "within": None if within is None else read_regular(within, network.alphabet),
        "min_length": min_length,
        "max_length": max_length,
        "threshold": threshold,
    }

    if saved is not None:
        with _console.status("Checking the certificate"):
            outcome = extract.check_certificate(saved, network, machine, **claim)
        verdict = "proved" if outcome else "unknown"
        report: dict[str, Any] = {"verdict": verdict, "relation": relation, **outcome.to_dict()}
        assumed = "".join(f"\nassumed: {sentence}" for sentence in assumptions)
        _console.emit({**report, "assumptions": assumptions}, as_json, f"certificate {outcome}{assumed}")
        return STATUS[verdict]

    limit = 30 if time_limit is None and effort is None else time_limit
    with _console.status("Verifying") as update:
        result = extract.verify(network, machine, limit, seed, effort=effort, progress=update, **claim)
    result = replace(result, assumptions=tuple(assumptions))
    report, text = {**result.to_dict(), "certificate": None}, str(result)
    if result.counterexample == () and not skip_empty_word:
        text += "\n--skip-empty-word looks past this one"
    if certificate is not None and result.certificate is not None:
        extract.write_certificate(result.certificate, certificate)
        report["certificate"], text = str(certificate), f"{text}\ncertificate saved to {certificate}"
    elif certificate is not None:
        text += f"\nthere is no proof, so {certificate} was not written"
    _console.emit(report, as_json, text)
    return STATUS[result.verdict]


def _judges_the_empty_word(network: Any) -> bool:
    return getattr(network, "task", "accept") == "accept" and not getattr(network, "min_length", 0)
