"""Model bundle format, Ed25519 signatures, and the gateway's slot store."""
