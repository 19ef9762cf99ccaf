"""``nerode audit``."""

from pathlib import Path
from typing import Annotated

import typer

from nerode import _options as options
from nerode._console import emit, status
from nerode._destinations import check_destination, protect_inputs


def command(
    model: options.Model,
    alphabet: options.AlphabetText = None,
    spec: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help=f"The intended language. {options.SPEC_HELP}")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your words, to score and to fit the chain to.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the report as HTML.")
    ] = None,
    max_states: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The largest DFA to extract.")
    ] = None,
    max_length: Annotated[
        int, typer.Option(min=1, metavar="N", help="Of the words that the DFA is extracted from.")
    ] = 50,
    shift: Annotated[str, typer.Option(metavar="KIND", help="loops, random, longer or shorter.")] = "loops",
    epsilon: Annotated[
        float, typer.Option(metavar="X", help="The largest shift: the L1 change of each state's row.")
    ] = 0.8,
    time_limit: options.TimeLimit = 45,
    token_ids: options.TokenIds = None,
    bos: options.Bos = None,
    empty_token: options.EmptyToken = None,
    nonlinearity: options.Nonlinearity = "tanh",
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
    protect_inputs(output, "report", model, spec, data)
    from nerode._audit.files import audit_file

    with status("loading the network") as say:
        report = audit_file(
            model,
            say,
            alphabet=alphabet,
            token_ids=token_ids,
            bos=bos,
            empty_token=empty_token,
            nonlinearity=nonlinearity,
            ignore=ignore,
            device=device,
            spec=spec,
            data=data,
            max_states=max_states,
            max_length=max_length,
            shift=shift,
            epsilon=epsilon,
            time_limit=time_limit,
            seed=seed,
        )
        if output is not None:
            say("drawing the page")
            report.save(output)
    ending = "Write the full report with -o report.html." if output is None else f"Wrote {output}."
    emit(report, as_json, f"{report}\n\n{ending}")
