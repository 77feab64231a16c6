"""The run directory: settings, checkpoints, saved replay and a saved policy."""
