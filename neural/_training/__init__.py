"""Training Nerode's own classifiers."""
