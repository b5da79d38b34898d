"""From a Worker's archive to a score."""
