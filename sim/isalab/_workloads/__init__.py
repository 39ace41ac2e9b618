"""The host side of the workloads: parameters, inputs and reference answers."""
