"""Loops and branches that transforms can follow, and other functions of whole functions."""
