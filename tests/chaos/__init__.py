"""Jobs and leakers keep coming while every part fails in turn."""
