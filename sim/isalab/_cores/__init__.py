"""Core files, and the plain numbers that the engine takes from them."""
