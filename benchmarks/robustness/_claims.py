"""The paper's claims beside our measurements. Figures are computed, and verdicts are written here."""

from typing import Any

from benchmarks._reporting import Claims, claims_table
from benchmarks.robustness._jobs import CALIBRATED, DELTAS, SHIFTED, UNSHIFTED
from benchmarks.robustness._plan import CELLS, LOOPING, MODULO, PAIR, SUPERVISIONS
from benchmarks.robustness._results import NAMES, Results, gain_of, mean_of, spread_of

_MILDER = 0.7
_LEARNED = 99  # The unshifted accuracy from which a network has learned its language.


def claims(results: Results) -> dict[str, str]:
    """The table of the claims page, and that of the study's own."""
    return {"claims": claims_table(_main(results)), "further": claims_table(_further(results))}


def _main(results: Results) -> Claims:
    def ssas_gain(**changes: Any) -> str:
        return gain_of(results.percent("ssas", **changes), results.percent("end", **changes))

    end, ssas, count = (results.percent(training) for training in SUPERVISIONS)
    yield "End-to-end accuracy falls to about 66", spread_of(end), "**Yes**"

    early = gain_of(results.first_fit("ssas")[1], results.first_fit("end")[1])
    mirrored = ssas_gain(negatives="mirrored")
    yield (
        "SSAS does clearly better",
        f"{gain_of(ssas, end)}; {early} when stopped early; {mirrored} with mirrored negatives",
        "**Yes**, on the paper's data, trained long",
    )
    gains = (ssas_gain(language=name) for name in MODULO)
    yield "SSAS gains about 30 on mod-3, 4 and 5", ", ".join(gains), "**In part**: it gains less"
    yield "Counting gains 5 to 8", gain_of(count, end), "**Yes**, and more"
    milder = gain_of(results.percent("ssas", _MILDER), results.percent("count", _MILDER))
    yield (
        "Counting gains less than SSAS",
        f"SSAS − count: {gain_of(ssas, count)}; at δ = {_MILDER}, {milder}",
        "**Only at milder shifts**",
    )
    yield (
        "End to end beats Theorem 4.4's floor",
        f"The estimated floor is {spread_of(results.floor('l1_importance', SHIFTED))}",
        "**Yes**",
    )
    yield (
        "Theorem 4.7 is tight for SSAS",
        f"Its sum is {mean_of(results.distance('stepwise_exact', DELTAS[1]), '.2f')} at δ = {DELTAS[1]}",
        "**No**: 2 bounds nothing",
    )
    most = results.train_sizes[-1]
    yield (
        "More data does not cure it",
        f"{spread_of(results.percent('end', train_size=most))} with {most:,} words",
        "**Yes**",
    )
    cells = (f"{NAMES[cell]} {spread_of(results.percent('ssas', cell=cell))}" for cell in CELLS)
    yield "With SSAS, LSTM is best", ", ".join(cells), "**No**"
    brier = [mean_of(results.get("brier", training, CALIBRATED[-1]), ".3f") for training in PAIR]
    yield "Calibration decays less with SSAS", f"Brier {brier[1]} against {brier[0]}", "**Yes**"


def _further(results: Results) -> Claims:
    def unshifted(training: str) -> str:
        return ", ".join(mean_of(results.percent(training, UNSHIFTED, language=name)) for name in MODULO)

    yield (
        "Table 1: on mod-3, 4 and 5, both have 100 unshifted",
        f"SSAS has {unshifted('ssas')}, and end to end {unshifted('end')}",
        "**No** for end to end, at our stopping point",
    )
    ssas, count = results.percent("ssas"), results.percent("count")
    middle = len(ssas) // 2
    yield (
        f"§5.4: counting gains less than SSAS at δ = {SHIFTED}",
        f"SSAS − count is {gain_of(ssas[:middle], count[:middle])} on the first {middle} seeds, "
        f"and {gain_of(ssas[middle:], count[middle:])} on the rest",
        "**Not shown.** Counting leads, but by so little that a set of seeds may not show that either.",
    )
    exact, half = (mean_of(results.floor("l1_exact", SHIFTED, factor)) for factor in (1.0, 0.5))
    yield (
        "§5.3: Theorem 4.4 is loose for end-to-end training",
        f"Accuracy {mean_of(results.percent('end'))}, against a floor of {exact} by the exact distance",
        f"**Yes**, but the lemma's spare factor of 2 is much of it: half that distance gives {half}.",
    )
    lstm, gru, elman = (results.percent("end", cell=cell) for cell in CELLS)
    yield "§5.6: end to end, LSTM and GRU are alike", f"GRU − LSTM is {gain_of(gru, lstm)}", "**Yes**"
    learned = results.percent("end", UNSHIFTED, cell="elman") >= _LEARNED
    yield (
        "§5.6: end to end, the plain RNN is much worse",
        f"Elman − LSTM is {gain_of(elman, lstm)}. Of {len(learned)} Elman seeds, {learned.sum()} reach "
        f"{_LEARNED} unshifted, and those score {spread_of(elman[learned])}.",
        "**Not shown**",
    )
    gru, elman = results.percent("ssas", cell="gru"), results.percent("ssas", cell="elman")
    yield (
        "§5.6: with SSAS, the GRU falls below the plain RNN",
        f"GRU − Elman is {gain_of(gru, elman)}",
        "**Yes**",
    )
    yield (
        "§5.7, Figure 7: training on P₂ carries over to P₁, but not the reverse",
        f"{spread_of(results.percent('end', UNSHIFTED, train_delta=LOOPING))} against "
        f"{spread_of(results.percent('end', LOOPING))}",
        "**Yes**",
    )
    lengths = [mean_of(results.distance("mean_length", delta)) for delta in (UNSHIFTED, SHIFTED)]
    yield (
        "§5.1, §5.7: more loops make longer words",
        f"The mean length is {lengths[0]} unshifted, and {lengths[1]} at δ = {SHIFTED}",
        "**No.** The runs of 1s grow, not the words.",
    )
