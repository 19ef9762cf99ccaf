"""The arguments that mean the same in every command."""

from typing import Annotated

import typer


def _with_full_precision(device: str | None) -> str | None:
    if device is not None:
        from nerode._models import keep_full_precision

        keep_full_precision()
    return device


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of every random choice.")]
TimeLimit = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Stop after this long.")]

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A checkpoint, an ONNX file, or file.py:factory.")
]
AlphabetText = Annotated[
    str | None,
    typer.Option("--alphabet", metavar="a,b,c", help="The symbols. Nerode's own checkpoints know theirs."),
]
TokenIds = Annotated[
    str | None, typer.Option(metavar="1,2,3", help="The id of each symbol, in the alphabet's order.")
]
Bos = Annotated[int | None, typer.Option(metavar="ID", help="A token that is fed before every word.")]
Eos = Annotated[
    int | None,
    typer.Option(metavar="ID", help="A token that is fed after every word, or a language model's stop."),
]
AcceptClass = Annotated[int, typer.Option(min=0, max=1, metavar="0|1", help="The class that means a member.")]
Task = Annotated[
    str,
    typer.Option(
        metavar="accept|classes|next_symbol",
        help="What the logits mean: yes or no, one of many classes, or a language model's next token.",
    ),
]
Activations = Annotated[
    str | None,
    typer.Option(metavar="relu,none", help="What follows each linear layer of a checkpoint's head."),
]
EmptyToken = Annotated[
    int | None, typer.Option(metavar="ID", help="A token that is fed in place of the empty word.")
]
Nonlinearity = Annotated[
    str, typer.Option(metavar="tanh|relu", help="Of an Elman checkpoint, whose weights cannot tell.")
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A tensor of the checkpoint that plays no part, such as 'aux.*'."),
]
Device = Annotated[
    str | None,
    typer.Option(metavar="D", callback=_with_full_precision, help="Where the network runs, such as cuda:0."),
]

SPEC_HELP = "A built-in name (tomita3, parity, mod4), a DFA file, or a regular expression."
WORD_HELP = "Powers and quotes are read, as in: 1 0^39 (01)^9 'a b'."
