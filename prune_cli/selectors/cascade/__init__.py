"""Choose the order, the weights and the exit thresholds of a cascade."""
