"""The `agent57` command: one thin module for each subcommand."""
