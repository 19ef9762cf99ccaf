"""The measurements behind the audit's figures."""
