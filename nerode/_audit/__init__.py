"""The audit: ``run`` gathers the findings into a ``result``, and ``wording`` and ``page`` present it."""
