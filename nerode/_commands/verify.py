"""``nerode verify``."""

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
    spec: Annotated[str, option("LANGUAGE", _options.SPEC_HELP)],
    relation: Annotated[
        str,
        option(
            "equal|subset|superset",
            "subset: no word outside the language is accepted. superset: none inside is rejected.",
        ),
    ] = "equal",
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
    nonlinearity: _options.Nonlinearity = "tanh",
    device: _options.Device = None,
    ignore: _options.Ignore = None,
    as_json: _options.Json = False,
) -> int:
    """Prove or refute that a network matches a language.

    The language must be regular, and a verdict covers every word, at every length.
    The exit status is 0 if proved, 1 if refuted, and 3 if unknown or if --check refuses the certificate.

    Example: nerode verify network.safetensors --spec tomita4 --certificate proof.json
    """
    import extract
    from automata.dfa import DFA
    from nerode._proving import STATUS
    from nerode._spec import read_regular

    if relation not in ("equal", "subset", "superset"):
        raise InputError(f"--relation is equal, subset or superset, not {relation!r}")
    claim: Any = relation
    if certificate is not None and check is not None:
        raise InputError("--certificate saves a new proof and --check checks a saved one; give one of them")
    check_destination(certificate)
    protect_inputs(certificate, "certificate", model, spec)
    saved = None if check is None else extract.read_certificate(check)
    network = open_network(
        model, alphabet, token_ids, bos, empty_token, nonlinearity, device, ignore, eos, accept_class
    )
    dfa = read_regular(spec, network.alphabet)
    assumptions = list(getattr(network, "assumptions", ()))
    if skip_empty_word and network.accepts(()) != dfa.accepts(()):
        dfa ^= DFA.from_words([()], dfa.alphabet)
        assumptions.append(f"the empty word {'is' if dfa.accepts(()) else 'is not'} in the language")
    assumed = "".join(f"\nassumed: {sentence}" for sentence in assumptions)

    if saved is not None:
        with _console.status("Checking the certificate"):
            outcome = extract.check_certificate(saved, network, dfa, relation=claim)
        verdict = "proved" if outcome else "unknown"
        report: dict[str, Any] = {"verdict": verdict, "relation": relation, **outcome.to_dict()}
        _console.emit({**report, "assumptions": assumptions}, as_json, f"certificate {outcome}{assumed}")
        return STATUS[verdict]

    limit = 30 if time_limit is None and effort is None else time_limit
    with _console.status("Verifying") as update:
        result = extract.verify(network, dfa, limit, seed, relation=claim, effort=effort, progress=update)
    report, text = {**result.to_dict(), "assumptions": assumptions, "certificate": None}, str(result)
    if result.counterexample == () and not skip_empty_word:
        text += "\n--skip-empty-word looks past this one"
    if certificate is not None and result.certificate is not None:
        extract.write_certificate(result.certificate, certificate)
        report["certificate"], text = str(certificate), f"{text}\ncertificate saved to {certificate}"
    elif certificate is not None:
        text += f"\nthere is no proof, so {certificate} was not written"
    _console.emit(report, as_json, text + assumed)
    return STATUS[result.verdict]
