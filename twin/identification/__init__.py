"""From measured steps to an observation model."""
