"""The entry points for Python that start a run. Like a command, each also writes its report."""
