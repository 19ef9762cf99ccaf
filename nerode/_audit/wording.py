"""The findings in plain words, for the page and for the terminal."""

import math

from automata._shared.notation import show_symbol
from automata._shared.results import counted
from automata.alphabet import Word, brief
from automata.dfa import DFA
from automata.languages import Dyck
from automata.moore import Moore
from extract._diagnostics import continuations
from extract._extraction import DEFAULT_LENGTH, Share
from extract._verification import MISREAD
from nerode._audit.findings import Findings
from neural.network import ASSUMED_WIRING

_FAITHFUL = 0.99
_NAMED_SYMBOLS = 12
_PROVED = {
    "accept": "accepts exactly the specified language",
    "classes": "gives exactly the specified outputs",
    "next_symbol": "allows exactly the specified continuations",
}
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


def answer(audit: Findings, output: object) -> str:
    """What a machine or a network says of a word, as a verb."""
    if audit.task == "accept":
        return "accepts" if output else "rejects"
    if audit.task == "classes":
        return f"outputs {show_symbol(str(output))}"
    allowed = continuations(output, audit.extraction.dfa.alphabet) if isinstance(output, str) else output
    assert isinstance(allowed, tuple)
    names = [show_symbol(symbol) for symbol in allowed if symbol is not None]
    if len(names) > _NAMED_SYMBOLS:
        names[_NAMED_SYMBOLS:] = [f"{len(names) - _NAMED_SYMBOLS:,} more"]
    if None in allowed:
        names.append("the end")
    return f"allows {', '.join(names) or 'no symbol'}"


def answer_of(audit: Findings, machine: DFA | Moore | Dyck, word: Word) -> str:
    return answer(audit, machine.query([word]).item(0))


def machine_noun(audit: Findings) -> str:
    return "machine" if audit.task == "classes" else "DFA"


def margin_rule(audit: Findings) -> str:
    return "above 0 accepts" if audit.task == "accept" else "above 0 is right"


def _there(audit: Findings) -> str:
    return " of the domain" if audit.domain else ""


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
            "proved": f"The network is exactly this {size}{audit.domain and f', on {audit.domain}'}.",
            "unknown": f"The network behaves like this {size} on every word tried, which is not a proof.",
            "refuted": f"This {size} describes the network closely, but not on every word."
            if close
            else f"This {size} only approximates the network.",
        }[audit.verdict]
    if audit.verdict == "proved":
        where = f"on {audit.domain}" if audit.domain else "at every length"
        return f"The network {_PROVED[audit.task]}, {where}."
    if audit.verdict == "unknown":
        return "No wrong word was found, but the network is not proved right."
    if close and matches(audit):
        return "The network learned the right automaton, and still gets some words wrong."
    if audit.extraction.converged and audit.disagreement is None and audit.difference is not None:
        return "The network learned a different automaton from the one specified."
    return "The network does not match the specification."


def is_compared(audit: Findings) -> bool:
    """Whether ``difference`` was looked for, and the search finished."""
    return isinstance(audit.specification, DFA | Moore) and "difference" not in audit.omitted


def matches(audit: Findings) -> bool:
    """Whether the extracted machine answers as the specification does, in the domain."""
    return is_compared(audit) and audit.difference is None


def learned(audit: Findings) -> str:
    found, machine, said = audit.extraction, audit.extraction.machine, []
    is_generated = audit.task == "next_symbol"
    if is_generated:
        said.append("It accepts the words that the network generates.")
    if audit.specification == machine:
        said.append("It is the specification's own automaton.")
    elif matches(audit):
        said.append(f"It answers every word{_there(audit)} as the specification does.")
    elif isinstance(audit.specification, DFA | Moore):
        said.append(
            f"It is not the specification, which has {counted(audit.specification.n_states, 'state')}."
        )
    if machine.n_states == 1 and not is_generated:
        verb = answer_of(audit, machine, ())
        said.append(f"It {verb} {'for ' if audit.task == 'classes' else ''}every word.")
    if found.stop_reason == "proved" and audit.disagreement is None:
        said.append(f"It is proved to agree with the network on every word{_there(audit)}.")
    else:
        words = f"{sum(group.words for group in found.fidelity_by_class):,} fresh words"
        if audit.length_limit is None and not audit.domain:
            words += f" of up to {counted(audit.settings['max_length'], 'symbol')}"
        share = percent(found.fidelity)
        ending = "." if audit.disagreement is None else ", but not on every word."
        said.append(f"It agrees with the network on {share} of {words} (its fidelity){ending}")
    return " ".join([*said, _UNFINISHED.get(found.stop_reason, "")]).strip()


def structure(audit: Findings) -> str:
    """What the syntactic monoid says of the reference."""
    if (algebra := audit.algebra) is None:
        return ""
    subject = f"The {audit.against}"
    if algebra.star_free:
        return f"{subject} is star-free: its syntactic monoid is aperiodic."
    if algebra.cycling_word is None:
        return f"{subject} has too large a syntactic monoid to tell whether it is star-free, or solvable."
    loop = brief(algebra.cycling_word, audit.extraction.dfa.alphabet)
    said = f"{subject} is not star-free, as it counts repeats of {loop}."
    if algebra.monoid is None:
        return f"{said} Its syntactic monoid is too large to tell whether its groups are solvable."
    return f"{said} Its syntactic monoid {'is' if algebra.monoid.is_group else 'has'} {algebra.monoid}."


def grounds(audit: Findings) -> str:
    """What the verdict rests on."""
    wiring = _assumed_wiring(audit)
    return f"This is about {wiring}. {_evidence(audit)}" if wiring else _evidence(audit)


def _evidence(audit: Findings) -> str:
    check = audit.verification
    if audit.verdict == "proved" and check is not None:
        words = "the domain" if audit.domain else "every length"
        return (
            f"The network agrees with the {audit.against} on every word of {words}. "
            "A separate checker accepted the proof, which encloses the hidden states in "
            f"{counted(check.boxes, 'box')}."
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


def is_length_proved(audit: Findings) -> bool:
    """Whether ``exhaustive_length`` rests on a proof for the words up to that length."""
    check = audit.verification
    return check is not None and check.exhaustive_length < audit.exhaustive_length == check.proved_length


def witness(audit: Findings) -> str:
    """What is known of the shortest word on which network and reference differ."""
    word, settled = audit.counterexample, audit.exhaustive_length
    if audit.verdict == "proved":
        return f"The proof rules out any such word{_there(audit)}."
    tried = (
        f"every word{_there(audit)} of up to {counted(settled, 'symbol')}" if settled else "the empty word"
    )
    agree = "are proved to agree" if is_length_proved(audit) else "agree"
    is_any_settled = settled >= audit._workings.domain.min_length
    if word is None and (end := audit._workings.domain.max_length) is not None and settled >= end:
        return "They agree on every word of the domain, but there is no certificate of that."
    if word is None:
        return f"They {agree} on {tried}. Beyond that, words were only sampled." if is_any_settled else ""
    does, should = answer(audit, audit.network_output), answer(audit, audit.expected_output)
    subject = f"this word of {counted(len(word), 'symbol')}" if word else "the empty word"
    said = {
        "accept": f"The network {does} {subject}; the {audit.against} {should} it.",
        "classes": f"For {subject} the network {does}; the {audit.against} {should}.",
        "next_symbol": f"After {subject} the network {does}; the {audit.against} {should}.",
    }[audit.task]
    if len(word) == settled + 1:
        return f"{said} No shorter word{_there(audit)} does this." if word else said
    if not is_any_settled:
        return f"{said} A shorter one may exist."
    return f"{said} A shorter one may exist, but they {agree} on {tried}."


def scope(audit: Findings) -> dict[str, str]:
    """What limits the claim: a few words for each limit, and a sentence."""
    limits, domain, word = {}, audit._workings.domain, audit.counterexample
    if audit.domain:
        named = "" if domain.within is None else f" The domain is {audit.settings['within']}."
        limits["Domain"] = f"Only {audit.domain} count, and nothing is claimed of others.{named}"
    elif word is not None and DEFAULT_LENGTH != audit.settings["max_length"] < len(word):
        limits["Domain"] = (
            "Words of every length count. Add --min-length 0 to end the verdict at --max-length."
        )
    if audit.threshold is not None:
        limits["Language model"] = (
            f"It allows what has a probability above {audit.threshold:g}. It is judged after each word that "
            f"can still be completed in the {audit.against}."
        )
    return limits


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
    lines += [f"{title}: {sentence}" for title, sentence in scope(audit).items()]
    if audit.chain is not None:
        size = counted(audit.chain.chain.dfa.n_states, "state")
        lines.append(
            f"Extracted chain: {size}, at {audit.chain.divergence:.3g} nats a symbol from the network."
        )
    if audit.algebra is not None:
        lines.append(structure(audit))
    if audit.data is not None and (score := audit.data.label_accuracy) is not None:
        lines.append(
            f"Accuracy on the data: {percent(score.value)} of {counted(score.words, 'labelled word')}."
        )
    if audit.shift is not None and (fit := audit.shift.fit) is not None and not fit.passed:
        lines.append(f"The shift figures hold for a fitted chain, not the data: {'; '.join(fit.problems)}.")
    notes = (*audit.extraction.notes, *(() if audit.verification is None else audit.verification.notes))
    lines += [f"Hint: {note}" for note in notes if note.startswith(MISREAD)]
    return "\n".join(lines + [f"Assumed: {sentence}" for sentence in audit.extraction.assumptions])
