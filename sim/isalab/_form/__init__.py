"""The one intermediate form: values with ranges, functions made of them, and proofs about them."""
