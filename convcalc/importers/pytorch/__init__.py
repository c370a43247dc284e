"""PyTorch modules, read by following one forward pass on tensors that hold no values."""
