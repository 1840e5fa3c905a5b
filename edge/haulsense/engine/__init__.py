"""The state machine, its factory, model loading and saved state."""
