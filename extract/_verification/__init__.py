"""``verify`` and ``repair``, which take turns at refuting and proving."""

from extract._verification.hints import MISREAD, hints_from_labels

__all__ = ["MISREAD", "hints_from_labels"]
