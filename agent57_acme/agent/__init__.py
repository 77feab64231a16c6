"""Actor, learner and evaluator: state and loops, against the protocols in `protocols`."""
