"""``nerode audit``."""

from pathlib import Path
from typing import Annotated

import typer

from nerode import _options as options
from nerode._commands import is_given, option
from nerode._console import emit, status
from nerode._destinations import check_destination, protect_inputs


def command(
    context: typer.Context,
    model: options.Model,
    alphabet: options.AlphabetText = None,
    spec: Annotated[
        str | None, option("LANGUAGE", f"The intended language or Moore machine. {options.SPEC_HELP}")
    ] = None,
    data: Annotated[Path | None, option("FILE", "Your words, to score and to fit the chain to.")] = None,
    output: Annotated[Path | None, option("FILE", "Write the report as HTML.", "--output", "-o")] = None,
    words: Annotated[
        list[str] | None,
        option("WORD", f"One more word to step the network through. {options.WORD_HELP}", "--word"),
    ] = None,
    max_states: Annotated[int | None, option("N", "The largest automaton to extract.", min=1)] = None,
    within: Annotated[str | None, option("SPEC", f"Only its words count. {options.SPEC_HELP}")] = None,
    min_length: Annotated[int | None, option("N", "Shorter words do not count.", min=0)] = None,
    max_length: Annotated[
        int,
        option("N", "Of the sampled words. With --min-length or --within, longer words do not count.", min=1),
    ] = 50,
    threshold: Annotated[
        float | None, option("P", "A language model allows what is likelier than this, in place of 0.01.")
    ] = None,
    shift: Annotated[str, option("KIND", "loops, random, longer or shorter.")] = "loops",
    epsilon: Annotated[float, option("X", "The largest shift: the L1 change of each state's row.")] = 0.8,
    time_limit: options.TimeLimit = 45,
    token_ids: options.TokenIds = None,
    bos: options.Bos = None,
    eos: options.Eos = None,
    empty_token: options.EmptyToken = None,
    accept_class: options.AcceptClass = 1,
    task: options.Task = "accept",
    nonlinearity: options.Nonlinearity = "tanh",
    activations: options.Activations = None,
    ignore: options.Ignore = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Extract, verify and stress a network, into one HTML page.

    The exit status is 0 whatever the verdict.

    Example: nerode audit model.pt --alphabet 0,1 --spec tomita3 --data test.tsv -o report.html
    """
    check_destination(output)
    protect_inputs(output, "report", model, spec, data, within)
    from nerode._audit.files import audit_file

    with status("loading the network") as say:
        report = audit_file(
            model,
            say,
            alphabet=alphabet,
            token_ids=token_ids,
            bos=bos,
            eos=eos,
            empty_token=empty_token,
            accept_class=accept_class,
            task=task,
            nonlinearity=nonlinearity,
            activations=activations,
            ignore=ignore,
            device=device,
            spec=spec,
            data=data,
            words=words or (),
            max_states=max_states,
            within=within,
            min_length=min_length,
            max_length=max_length if is_given(context, "max_length") else None,
            threshold=threshold,
            shift=shift,
            epsilon=epsilon,
            time_limit=time_limit,
            seed=seed,
        )
        ending = "Write the full report with -o report.html."
        if output is not None:
            say("drawing the page")
            ending = f"Wrote {', '.join(map(str, [output, *report.save(output)]))}."
    emit(report, as_json, f"{report}\n\n{ending}")
