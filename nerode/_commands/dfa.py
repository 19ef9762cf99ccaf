"""``nerode dfa``: automata on their own, without a network."""

from __future__ import annotations

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from automata.errors import InputError, UnknownSymbolError
from nerode._commands import option
from nerode._console import emit, status, table
from nerode._destinations import check_destination, check_dfa_destination, protect_inputs
from nerode._models import split_symbols
from nerode._options import SPEC_HELP, WORD_HELP, Json

if TYPE_CHECKING:
    from automata.alphabet import Word
    from automata.dfa import DFA
    from automata.formats import Samples
    from automata.moore import Moore

DIFFERENT = 1

command = typer.Typer(rich_markup_mode=None)


class Format(StrEnum):
    json = "json"
    dot = "dot"
    att = "att"
    jflap = "jflap"


class Method(StrEnum):
    edsm = "edsm"
    rpni = "rpni"


Language = Annotated[str, typer.Argument(metavar="LANGUAGE", help=SPEC_HELP)]
Symbols = Annotated[
    str | None, option("a,b,c", "The symbols, if the input lacks some or is ambiguous.", "--alphabet")
]
SymbolTable = Annotated[Path | None, option("FILE", "The OpenFst symbol table of an AT&T input.")]
Output = Annotated[
    Path | None, option("FILE", "Save as .json or .dot, or a DFA as .att or .jff.", "--output", "-o")
]
OutputFormat = Annotated[
    Format | None, typer.Option("--to", help="The format to save, if the name tells none.")
]
MaxBytes = Annotated[int | None, option("N", "Read files of up to this size, in place of 256 MiB.", min=0)]
MaxStates = Annotated[
    int | None, option("N", "Let an NFA's DFA have this many states, in place of a million.", min=1)
]


@command.callback(invoke_without_command=True)
def _group(context: typer.Context) -> None:
    """Inspect, convert, minimize, compare, draw and run DFAs and Moore machines, and learn DFAs.

    Example: nerode dfa info tomita3
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


@command.command()
def info(
    language: Language,
    alphabet: Symbols = None,
    symbol_table: SymbolTable = None,
    max_bytes: MaxBytes = None,
    max_states: MaxStates = None,
    max_monoid: Annotated[
        int | None, option("N", "List a syntactic monoid of up to this size, in place of 100,000.", min=1)
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a machine's size, its shortest words or its outputs, and whether it is star-free or solvable.

    Example: nerode dfa info "(ab|ba)*"
    """
    from automata.dfa import DFA
    from automata.drawing._internal import Algebra, Facts, MooreFacts

    with status("Reading"):
        machine = _read(language, alphabet, symbol_table, max_bytes, max_states)
        facts = Facts.of(machine) if isinstance(machine, DFA) else MooreFacts.of(machine)
        algebra = Algebra.of(machine, **_given(max_size=max_monoid))
    hint = "\nA higher --max-monoid may settle what is unknown." if algebra.monoid is None else ""
    emit(facts.to_dict() | algebra.to_dict(), as_json, f"{facts}\n{algebra}{hint}")


@command.command()
def convert(
    language: Language,
    target: Annotated[Path | None, typer.Argument(metavar="[OUTPUT]", help="The same as --output.")] = None,
    output: Output = None,
    to: OutputFormat = None,
    alphabet: Symbols = None,
    symbol_table: SymbolTable = None,
    write_symbols: Annotated[
        Path | None, option("FILE", "Also save the symbol table of an AT&T output.")
    ] = None,
    max_bytes: MaxBytes = None,
    max_states: MaxStates = None,
    as_json: Json = False,
) -> None:
    """Save a DFA or a Moore machine in another format. An NFA is determinized.

    Example: nerode dfa convert tomita3 -o tomita3.jff
    """
    from automata._shared.results import counted

    path = target or output
    if path is None or (target and output):
        raise InputError("name one file to write, as in: nerode dfa convert tomita3 -o tomita3.dot")
    check_dfa_destination(path, to)
    check_destination(write_symbols)
    protect_inputs(path, "DFA", symbol_table)
    protect_inputs(write_symbols, "symbol table", language)
    with status("Converting"):
        machine = _read(language, alphabet, symbol_table, max_bytes, max_states)
        _save(machine, path, to, write_symbols)
    text = f"Wrote {counted(machine.n_states, 'state')} to {path}."
    emit({"states": machine.n_states, "output": path}, as_json, text)


@command.command()
def minimize(
    language: Language,
    output: Output = None,
    to: OutputFormat = None,
    alphabet: Symbols = None,
    symbol_table: SymbolTable = None,
    max_bytes: MaxBytes = None,
    max_states: MaxStates = None,
    as_json: Json = False,
) -> None:
    """Find the minimal complete DFA or Moore machine. A dead state counts.

    Example: nerode dfa minimize learned.dot -o minimal.dot
    """
    from automata._shared.results import counted
    from automata.dfa import DFA

    check_dfa_destination(output, to)
    protect_inputs(output, "DFA", symbol_table)
    with status("Minimizing"):
        machine = _read(language, alphabet, symbol_table, max_bytes, max_states)
        minimal = machine.minimize()
    key, kind = ("dfa", "DFA") if isinstance(machine, DFA) else ("machine", "Moore machine")
    result = {"states": machine.n_states, "minimal_states": minimal.n_states, "output": output, key: minimal}
    text = f"{counted(machine.n_states, 'state')}; the minimal {kind} has {minimal.n_states:,}."
    emit(result, as_json, text + _save(minimal, output, to))


@command.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="FIRST", help=SPEC_HELP)],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="Another.")],
    alphabet: Symbols = None,
    max_bytes: MaxBytes = None,
    max_states: MaxStates = None,
    as_json: Json = False,
) -> None:
    """Decide whether two languages or machines are equal. The exit status is 0 if they are, and 1 if not.

    A language rejects the words that hold a symbol only the other has. Beside a Moore machine, it gives the
    outputs 1 and 0.

    Example: nerode dfa compare tomita3 tomita3-adjacent
    """
    from automata.dfa import DFA
    from nerode._spec import read_machines

    with status("Comparing"):
        limits = _given(max_bytes=max_bytes, max_states=max_states)
        left, right = read_machines(first, second, split_symbols(alphabet), **limits)
        word = left.counterexample(right)
        if isinstance(left, DFA) and isinstance(right, DFA):
            details, text = _words_apart(left, right, first, second, word)
        else:
            details, text = _outputs_apart(left, right, first, second, word)
    emit(
        {"equivalent": word is None, "counterexample": word, **details, "alphabet": left.alphabet},
        as_json,
        text,
    )
    if word is not None:
        raise typer.Exit(DIFFERENT)


def _words_apart(
    left: DFA, right: DFA, first: str, second: str, word: Word | None
) -> tuple[dict[str, Any], str]:
    from automata.alphabet import brief

    if word is None:
        return {"only_in_first": None, "only_in_second": None}, "The languages are equal."
    only = left.word_outside(right), right.word_outside(left)
    lines = ["The languages differ."]
    for name, other, witness in ((first, second, only[0]), (second, first, only[1])):
        if witness is None:
            lines.append(f"Every word of {name} is in {other}.")
        else:
            lines.append(f"Shortest word only in {name}: {brief(witness, left.alphabet)}")
    return {"only_in_first": only[0], "only_in_second": only[1]}, "\n".join(lines)


def _outputs_apart(
    left: DFA | Moore, right: DFA | Moore, first: str, second: str, word: Word | None
) -> tuple[dict[str, Any], str]:
    from automata.alphabet import brief
    from automata.dfa import DFA

    if word is None:
        return {"outputs": None}, "The machines give every word the same output."
    outputs = [
        int(each.accepts(word)) if isinstance(each, DFA) else each.output(word) for each in (left, right)
    ]
    text = (
        f"The machines differ.\nShortest word: {brief(word, left.alphabet)}\n"
        f"{first} outputs {outputs[0]!r}, and {second} outputs {outputs[1]!r}."
    )
    return {"outputs": outputs}, text


@command.command()
def run(
    language: Language,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help=f"The words to answer. {WORD_HELP}")],
    alphabet: Symbols = None,
    symbol_table: SymbolTable = None,
    max_bytes: MaxBytes = None,
    max_states: MaxStates = None,
    as_json: Json = False,
) -> None:
    """Show whether each word is accepted, or a Moore machine's output for it.

    Example: nerode dfa run tomita3 1101 "1 0^39" ε
    """
    from automata.alphabet import brief
    from automata.moore import Moore
    from automata.words import Words
    from nerode._spec import read_specification

    options = _given(symbol_table=symbol_table, max_bytes=max_bytes, max_states=max_states)
    target = read_specification(language, split_symbols(alphabet), **options)
    batch = Words.of(map(target.alphabet.parse, words), target.alphabet)
    outputs = target.query(batch).tolist()
    answers = (
        outputs if isinstance(target, Moore) else ["accepted" if each else "rejected" for each in outputs]
    )
    rows = [(brief(word, target.alphabet), answer) for word, answer in zip(batch, answers, strict=True)]
    emit({"words": list(batch), "outputs": outputs}, as_json, table(("word", "output"), rows))


@command.command()
def draw(
    language: Language,
    output: Annotated[Path, option("FILE", "An .svg, .png or .pdf file.", "--output", "-o")],
    word: Annotated[str | None, option("WORD", f"Mark this word's path. {WORD_HELP}")] = None,
    hide_dead: Annotated[
        bool, typer.Option("--hide-dead", help="Leave out states that never accept.")
    ] = False,
    max_states: Annotated[int, typer.Option(min=1, help="Above this, draw a summary instead.")] = 50,
    rings: Annotated[
        bool, typer.Option("--rings", help="Draw the language as rings, one for each length. Works for Dyck.")
    ] = False,
    max_length: Annotated[int | None, typer.Option(min=0, help="The outermost ring's length.")] = None,
    alphabet: Symbols = None,
    symbol_table: SymbolTable = None,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
) -> None:
    """Draw a state diagram, or a language's concentric rings.

    Example: nerode dfa draw tomita3 --word 1101 -o tomita3.svg
    """
    from automata import drawing
    from automata.dfa import DFA
    from automata.drawing._internal import too_large
    from nerode._spec import read_language

    if (rings and word is not None) or (max_length is not None and not rings):
        raise InputError("--max-length goes with --rings, and --word with a state diagram")
    check_destination(output)
    protect_inputs(output, "picture", language, symbol_table)
    picture, text = "rings" if rings else "diagram", f"Wrote {output}."
    with status("Drawing"):
        if rings:
            options = _given(symbol_table=symbol_table, max_bytes=max_bytes)
            drawing.rings(
                read_language(language, split_symbols(alphabet), **options), max_length, path=output
            )
        else:
            machine = _read(language, alphabet, symbol_table, max_bytes)
            if hide_dead and not isinstance(machine, DFA):
                raise InputError(f"{language} is a Moore machine, which has no dead states; drop --hide-dead")
            marked = None if word is None else machine.alphabet.parse(word)
            drawing.draw(machine, output, marked, hide_dead=hide_dead, max_states=max_states)
            if reason := too_large(machine, max_states, hide_dead):
                picture = "summary"
                text = f"{drawing.summary(machine)}\nWrote this summary to {output}: {reason} (--max-states)."
    emit({"picture": picture, "output": output}, as_json, text)


@command.command()
def learn(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Labelled words: Abbadingo, StaMinA, FLaRe, TSV, CSV."),
    ] = None,
    output: Output = None,
    to: OutputFormat = None,
    method: Annotated[Method, typer.Option(help="How to choose merges.")] = Method.edsm,
    positive: Annotated[Path | None, option("FILE", "A bare list of members.")] = None,
    negative: Annotated[Path | None, option("FILE", "A bare list of non-members.")] = None,
    test: Annotated[Path | None, option("FILE", "Labelled words to score the DFA on.")] = None,
    format: Annotated[
        str | None, option("NAME", "The files' format, if their content leaves a doubt.")
    ] = None,
    alphabet: Symbols = None,
    time_limit: Annotated[float | None, option("SECONDS", "Stop merging after this long.", min=0)] = None,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
) -> None:
    """Learn a small DFA that agrees with every labelled word.

    Example: nerode dfa learn train.tsv --test dev.tsv -o learned.dot
    """
    import numpy as np

    from automata import learning
    from automata.alphabet import union_of
    from automata.formats._internal import stack

    check_dfa_destination(output, to)
    given = [(path, None) for path in files or ()] + [(positive, 1), (negative, 0)]
    sources = [(path, label) for path, label in given if path]
    if not sources:
        raise InputError("name a file of labelled words, as in: nerode dfa learn train.tsv")
    every = [*sources, (test, None)] if test else sources
    protect_inputs(output, "DFA", *(path for path, _ in every))
    with status("Reading") as say:
        parts = _read_words(every, split_symbols(alphabet), **_given(format=format, max_bytes=max_bytes))
        held_out = parts.pop().labelled() if test else None
        samples = stack(parts)
        say(f"Merging the prefixes of {len(samples):,} words")
        fit = getattr(learning, method)(samples, time_limit=time_limit)
    result, lines = {**fit.to_dict(), "output": output}, [str(fit)]
    if held_out is not None:
        dfa = fit.dfa.with_alphabet(union_of(fit.dfa.alphabet, held_out.alphabet))
        right = int(np.sum(dfa.query(held_out.words) == held_out.labels))
        result |= {"test_words": len(held_out), "test_accuracy": right / len(held_out)}
        lines.append(f"Right on {right:,} of the {len(held_out):,} labelled words of {test}.")
    emit(result, as_json, "\n".join(lines) + _save(fit.dfa, output, to))


def _given(**options: Any) -> dict[str, Any]:
    """The flags that were given, so that the readers keep their own defaults."""
    return {name: value for name, value in options.items() if value is not None}


def _read(
    language: str,
    alphabet: str | None,
    symbol_table: Path | None,
    max_bytes: int | None,
    max_states: int | None = None,
) -> DFA | Moore:
    from nerode._spec import read_finite

    options = _given(symbol_table=symbol_table, max_bytes=max_bytes, max_states=max_states)
    return read_finite(language, split_symbols(alphabet), **options)


def _read_words(
    sources: list[tuple[Path, int | None]], alphabet: list[str] | None, **options: Any
) -> list[Samples]:
    """The words of each file, split into symbols in one way. A label given with a file is for all of it."""
    from automata.formats import read_samples

    parts = [read_samples(path, label=label, alphabet=alphabet, **options) for path, label in sources]
    spaced = [any(len(str(symbol)) > 1 for symbol in part.alphabet) for part in parts]
    tokens = {symbol for part, long in zip(parts, spaced, strict=True) if long for symbol in part.alphabet}
    for index, (path, label) in enumerate(sources):
        if tokens and not spaced[index]:  # With one token a line, no space shows that they are tokens.
            with suppress(UnknownSymbolError):
                parts[index] = read_samples(path, label=label, alphabet=tokens, **options)
        if not len(parts[index].labelled()):
            raise InputError(f"{path}: no word has a label; give bare lists to --positive and --negative")
        if label is not None and (parts[index].labels != label).any():
            option = "--positive" if label else "--negative"
            raise InputError(f"{path} labels some words otherwise than {option} does; name it without that")
    return parts


def _save(
    machine: DFA | Moore, output: Path | None, format: Format | None, symbols: Path | None = None
) -> str:
    from automata.dfa import DFA
    from automata.formats import write_dfa, write_machine

    if output is None:
        return ""
    if isinstance(machine, DFA):
        write_dfa(machine, output, format=format, symbol_table=symbols)
    elif symbols is None:
        write_machine(machine, output, format=format)
    else:
        raise InputError("--write-symbols goes with AT&T text, which cannot hold a Moore machine")
    return f"\nWrote {output}."
