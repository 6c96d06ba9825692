"""The commands' flags, parsed into the plain values that everything beneath takes."""
