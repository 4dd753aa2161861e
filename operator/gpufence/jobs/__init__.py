"""Pure decisions about TrainingJobs: what to create, and what their status is."""
