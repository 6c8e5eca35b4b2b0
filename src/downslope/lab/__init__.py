"""The browser lab. Python computes everything; the page only draws."""
