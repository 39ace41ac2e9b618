"""Field and integer arithmetic, as functions that build the form. A number is an array of words, the lowest first."""
