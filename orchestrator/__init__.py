"""The host side of bench. Every module here is internal; the command line is the interface."""
