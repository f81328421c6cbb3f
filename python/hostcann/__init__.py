"""What hostcann's Python packages share."""
