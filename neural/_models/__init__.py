"""Nerode's own classifier, and the files that networks are loaded from."""

from neural._models.classifier import Architecture as Architecture
