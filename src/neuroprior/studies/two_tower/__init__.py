"""The chapters on the two-tower network: published scores, our runs beside them, and the verdicts."""
