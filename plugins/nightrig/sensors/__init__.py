"""Tasks that wait. `nightrig` itself exports them."""
