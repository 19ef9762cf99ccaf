"""The audit as one HTML page: its templates, style and scripts, and the code that fills them."""
