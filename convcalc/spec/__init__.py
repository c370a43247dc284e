"""The spec language: from YAML or a one-liner to a network, and back."""
