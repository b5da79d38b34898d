"""The only way to the model: adds the credential, meters replies and holds limits."""
