"""Reading each test's result from a runner's report. Each format is one file."""
