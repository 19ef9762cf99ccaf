"""The findings in plain words, for the page and for the terminal."""

import math

from automata._shared.notation import show_symbol
from automata._shared.results import counted
from automata.alphabet import Word, brief
from automata.dfa import DFA
from automata.languages import Dyck
from extract._extraction import Share
from extract._verification import MISREAD
from nerode._audit.findings import Findings
from neural.network import ASSUMED_WIRING

_FAITHFUL = 0.99
_UNFINISHED = {
    "time_limit": "The extraction stopped at the time limit, so a better automaton may exist.",
    "state_limit": "The extraction stopped at the state limit, so a larger automaton may be more faithful.",
    "length_limit": "The extraction needed longer words than the network can read.",
}


def percent(share: float) -> str:
    """A share that reads 0% or 100% only if it is exactly that."""
    if 0 < share < 1e-4:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    return f"{min(round(100 * share, 2), 100 if share >= 1 else 99.99):g}%"


def interval(share: Share) -> str:
    lower, upper = math.floor(share.lower * 1e4 + 1e-6), math.ceil(share.upper * 1e4 - 1e-6)
    return f"{lower / 100:g}–{upper / 100:g}%"


def answer(output: object) -> str:
    """What a machine or a network says of a word, as a verb."""
    if isinstance(output, bool):
        return "accepts" if output else "rejects"
    return f"outputs {show_symbol(str(output))}"


def answer_of(machine: DFA | Dyck, word: Word) -> str:
    return answer(machine.query([word]).item(0))


def _assumed_wiring(audit: Findings) -> str | None:
    subject = "" if audit.verification is None else audit.verification.subject
    return subject if subject.startswith(ASSUMED_WIRING) else None


def headline(audit: Findings) -> str:
    said = _conclusion(audit)
    return f"Under {ASSUMED_WIRING}, {said[0].lower()}{said[1:]}" if _assumed_wiring(audit) else said


def _conclusion(audit: Findings) -> str:
    found = audit.extraction
    size, close = f"{found.dfa.n_states:,}-state automaton", found.fidelity >= _FAITHFUL
    if audit.specification is None:
        return {
            "proved": f"The network is exactly this {size}.",
            "unknown": f"The network behaves like this {size} on every word tried, which is not a proof.",
            "refuted": f"This {size} describes the network closely, but not on every word."
            if close
            else f"This {size} only approximates the network.",
        }[audit.verdict]
    if audit.verdict == "proved":
        return "The network accepts exactly the specified language, at every length."
    if audit.verdict == "unknown":
        return "No wrong word was found, but the network is not proved right."
    if close and matches(audit):
        return "The network learned the right automaton, and still gets some words wrong."
    if audit.extraction.converged and audit.disagreement is None and audit.difference is not None:
        return "The network learned a different automaton from the one specified."
    return "The network does not match the specification."


def matches(audit: Findings) -> bool:
    """Whether the extracted DFA is the specification."""
    return audit.specification == audit.extraction.dfa


def learned(audit: Findings) -> str:
    found, said = audit.extraction, []
    if matches(audit):
        said.append("It is the specification's own automaton.")
    elif audit.specification is not None and not isinstance(audit.specification, Dyck):
        said.append(
            f"It is not the specification, which has {counted(audit.specification.n_states, 'state')}."
        )
    if found.dfa.n_states == 1:
        said.append(f"It {'accepts' if found.dfa.accepting[0] else 'rejects'} every word.")
    if found.stop_reason == "proved" and audit.disagreement is None:
        said.append("It is proved to agree with the network on every word.")
    else:
        words = f"{sum(group.words for group in found.fidelity_by_class):,} fresh words"
        if audit.length_limit is None:
            words += f" of up to {counted(audit.settings['max_length'], 'symbol')}"
        share = percent(found.fidelity)
        ending = "." if audit.disagreement is None else ", but not on every word."
        said.append(f"It agrees with the network on {share} of {words} (its fidelity){ending}")
    return " ".join([*said, _UNFINISHED.get(found.stop_reason, "")]).strip()


def grounds(audit: Findings) -> str:
    """What the verdict rests on."""
    wiring = _assumed_wiring(audit)
    return f"This is about {wiring}. {_evidence(audit)}" if wiring else _evidence(audit)


def _evidence(audit: Findings) -> str:
    check = audit.verification
    if audit.verdict == "proved" and check is not None:
        return (
            f"The network agrees with the {audit.against} on every word of every length. A separate checker "
            f"accepted the proof, which encloses the hidden states in {counted(check.boxes, 'box')}."
        )
    if audit.counterexample is not None:
        said = f"The network's own forward pass contradicts the {audit.against}."
        if check is not None and check.verdict == "proved":
            said += " A proof from the weights said otherwise, so they do not describe that forward pass."
        if check is not None and (family := check.family) is not None:
            members = (family.last - family.first) // family.step + 1
            said += f" Pumping one loop gave {members:,} such words."
        score = audit.data and audit.data.label_accuracy
        if audit.specification is not None and score and score.value == 1:
            said += f" Yet it scores 100% on the {counted(score.words, 'labelled word')} of the data."
        return said
    if check is None:
        return "No wrong word was found. A Dyck language has no DFA, so no proof was attempted."
    return (
        f"Neither a proof nor a counterexample was found. The search tried "
        f"{check.words_tested:,} words of up to {counted(check.longest_tested, 'symbol')}."
    )


def witness(audit: Findings) -> str:
    """What is known of the shortest word on which network and reference differ."""
    word, settled = audit.counterexample, audit.exhaustive_length
    if audit.verdict == "proved":
        return "The proof rules out any such word."
    tried = f"every word of up to {counted(settled, 'symbol')}" if settled else "the empty word"
    if word is None:
        return f"They agree on {tried}. Beyond that, words were only sampled." if settled >= 0 else ""
    language = audit.extraction.dfa if audit.specification is None else audit.specification
    does, should = ("rejects", "accepts") if language.accepts(word) else ("accepts", "rejects")
    subject = f"this word of {counted(len(word), 'symbol')}" if word else "the empty word"
    said = f"The network {does} {subject}; the {audit.against} {should} it."
    if len(word) == settled + 1:
        return f"{said} No shorter word does this." if word else said
    if settled < 0:
        return f"{said} A shorter one may exist."
    return f"{said} A shorter one may exist, but they agree on {tried}."


def witness_title(audit: Findings) -> str:
    what = "disagreement" if audit.specification is None else "wrong word"
    word = audit.counterexample
    is_shortest = word is None or len(word) <= audit.exhaustive_length + 1
    return f"Shortest {what}" if is_shortest else f"Shortest {what} found"


def summary(audit: Findings) -> str:
    word = audit.counterexample
    none = "none" if audit.verdict == "proved" else "none found"
    shown = none if word is None else brief(word, audit.extraction.dfa.alphabet)
    lines = [
        headline(audit),
        "",
        f"Extracted automaton: {counted(audit.extraction.dfa.n_states, 'state')}. {learned(audit)}",
        f"Verdict: {audit.verdict}. {grounds(audit)}",
        f"{witness_title(audit)}: {shown}. {witness(audit)}".strip(),
    ]
    if audit.data is not None and (score := audit.data.label_accuracy) is not None:
        lines.append(
            f"Accuracy on the data: {percent(score.value)} of {counted(score.words, 'labelled word')}."
        )
    if audit.shift is not None and (fit := audit.shift.fit) is not None and not fit.passed:
        lines.append(f"The shift figures hold for a fitted chain, not the data: {'; '.join(fit.problems)}.")
    notes = (*audit.extraction.notes, *(() if audit.verification is None else audit.verification.notes))
    lines += [f"Hint: {note}" for note in notes if note.startswith(MISREAD)]
    return "\n".join(lines + [f"Assumed: {sentence}" for sentence in audit.extraction.assumptions])
