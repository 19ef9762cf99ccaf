"""One module a command. Each defines ``command``: a function, or a Typer group of subcommands.

``nerode --help`` imports them all, so they import the library inside their functions.
"""
