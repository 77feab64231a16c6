"""The mathematics: pure functions and Haiku modules, with no I/O."""
