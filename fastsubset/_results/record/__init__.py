"""What results keep of their search."""
