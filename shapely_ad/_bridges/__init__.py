"""The public ways onto PyTorch and JAX, and back."""
