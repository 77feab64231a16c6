"""Batches of environments: Atari, the built-in tasks and users' own."""
