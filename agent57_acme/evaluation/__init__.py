"""Evaluation of a saved run: at the end of training, and by `agent57 eval`."""
