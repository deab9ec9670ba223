"""What the PyTorch and JAX engines share. Nothing here imports either."""
