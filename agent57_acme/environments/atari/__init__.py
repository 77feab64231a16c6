"""Atari through ALE, and the published scores of its games."""
