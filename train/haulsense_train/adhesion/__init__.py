"""Trains and evaluates the adhesion model: an SDAE that feeds an SVM."""
