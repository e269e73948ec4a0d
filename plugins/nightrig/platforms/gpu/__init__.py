"""GPU nodes: their drivers, the isolation of their devices, their arithmetic and the network between them."""
