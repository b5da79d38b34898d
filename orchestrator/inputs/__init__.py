"""What a run starts from: repositories, plugins and their fingerprints."""
