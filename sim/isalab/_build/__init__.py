"""From C and assembly to an ELF file."""
