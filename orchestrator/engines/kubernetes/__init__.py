"""The Kubernetes engine. Only `choice` imports it, and only when it is asked for."""
