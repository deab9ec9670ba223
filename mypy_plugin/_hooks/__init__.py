"""What mypy calls: a module for each kind of expression."""
