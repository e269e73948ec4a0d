"""AppWrapper and MCAD."""
