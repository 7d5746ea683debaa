"""The few shared pieces that make every model fast, none of which changes its mathematics.

Activations are [seeds, nodes, width] and weights [seeds, inputs, outputs]: seeds train stacked, and a
leading size of 1 is shared by all of them. Models call `ops`, which runs on `plain` (torch, any device) or
on `cpu` (compiled kernels).
"""
