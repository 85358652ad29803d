"""Our own study: what the CORF layer loses, and what the three priors give in one network."""
