"""The host side of bench. Every module here is internal, and may change in any release."""
