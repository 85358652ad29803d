"""The benchmarks of all three studies. Nothing else imports this package."""
