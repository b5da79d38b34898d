"""Reading and writing results: baselines, run folders, journals and the history."""
