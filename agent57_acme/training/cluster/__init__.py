"""Actors and evaluators on other hosts, started over SSH as parts of the same program."""
