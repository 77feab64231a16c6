"""Evaluation of a saved run: its protocol, its scores and a video."""
