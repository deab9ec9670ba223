"""What the ops mean, in plain loops and NumPy. Nothing here imports the library."""
