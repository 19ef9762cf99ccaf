"""The audit: ``run`` gathers the ``findings``, and the ``result`` shows them by ``wording`` and ``page``."""
