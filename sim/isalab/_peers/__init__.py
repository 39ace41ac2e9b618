"""gem5, SimpleScalar and the RTL of real cores: their configurations, and running programs in them."""
