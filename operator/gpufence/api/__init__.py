"""The public surface: resource models, CRDs, and the names that the three processes share."""
