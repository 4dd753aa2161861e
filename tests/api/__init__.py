"""A package, so that its control plane stops before the next suite starts."""
