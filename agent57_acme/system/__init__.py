"""Cores and memory, child processes, signals, sockets and the terminal. It knows nothing of RL."""
