"""The search for a certificate. Nothing here is trusted."""
