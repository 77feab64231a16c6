"""The equations, as pure functions: returns, targets, the loss, arms, acting and learning."""
