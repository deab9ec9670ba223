"""The typed `Tensor` and its public ops. Each checks its shape rule, then calls primitives."""
