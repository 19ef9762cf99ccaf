"""The search for a certificate. Nothing here is trusted.

``reachable_states`` finds hidden states and ``clusters`` sorts them into first boxes. ``search`` then has
``unroll`` follow each box and ``boxes`` take in its images, until none grows.
"""
