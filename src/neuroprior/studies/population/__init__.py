"""The chapters on the population network: their experiments, and the verdicts."""
