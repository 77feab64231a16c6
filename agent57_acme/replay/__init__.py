"""Replay on Reverb and in device memory, behind the interfaces in `protocols`."""
