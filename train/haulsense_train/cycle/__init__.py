"""Training data, training and scoring of the driving-cycle model."""
