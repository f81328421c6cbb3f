"""From trace files to what they say about requests and batches."""
