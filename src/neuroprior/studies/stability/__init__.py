"""The chapters on bounded activations: their measurements, and the verdicts."""
