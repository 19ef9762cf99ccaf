"""Making a network of a user's module, functions or weights."""
