"""The run directory and what goes into it."""
