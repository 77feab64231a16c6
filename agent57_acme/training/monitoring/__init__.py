"""Follows a run, and logs it to the terminal, metric files, TensorBoard and Weights & Biases."""
