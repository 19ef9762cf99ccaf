"""``verify`` and ``repair``, which take turns at refuting and proving."""
