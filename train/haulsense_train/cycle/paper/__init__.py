"""The driving-cycle paper's method as published, which is the deployed model's baseline."""
