"""Study files and sweeps."""
