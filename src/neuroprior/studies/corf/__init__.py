"""The chapters on the CORF model: stimuli, the cell as a neuron, and the contour benchmark."""
