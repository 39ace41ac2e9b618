"""Big-integer reference arithmetic, which every run is checked against. It shares no code with the guests."""
