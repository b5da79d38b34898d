"""Where runs happen: Docker containers, or local folders."""
