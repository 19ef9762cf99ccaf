"""The trusted code of a proof. Nothing here searches."""
