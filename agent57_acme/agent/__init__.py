"""The actor, learner and evaluator, and the builder that makes them. Nothing here needs Acme."""
