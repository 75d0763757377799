"""What the engines' kernels share: terms, decisions, nodes, QR and the rank rule."""
