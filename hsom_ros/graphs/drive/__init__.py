"""The user's own robot or simulator, driven by the event-driven agent over topics."""
