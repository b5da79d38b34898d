"""The gateway carries every model request: it adds the credential, meters and enforces limits."""
