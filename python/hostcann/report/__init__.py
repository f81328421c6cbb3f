"""What the profilers share: timelines, tables, and the HTML page. Only the standard library."""
