"""Control flow: the tests on the way to an expression, and where its names were bound."""
