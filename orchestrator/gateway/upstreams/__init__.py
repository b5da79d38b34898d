"""What answers the gateway's requests: one file for each model service, and the scripted model."""
