"""Fitting the shapes of one type to those of another."""
