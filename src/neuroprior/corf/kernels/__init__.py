"""The fast paths of the layer: the CPU kernel, the GPU kernel and portable tensor operations."""
