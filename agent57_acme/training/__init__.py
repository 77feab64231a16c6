"""Checks a run, starts it in one process or on Launchpad, follows it and ends it."""
