"""Workstation subcommands, which the command line imports lazily."""
