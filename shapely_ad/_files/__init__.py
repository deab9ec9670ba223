"""What checkpoints and graph files share: the container, and axis names as text."""
