"""The command line. Each command parses its options, calls `orchestrator.app` and prints."""
