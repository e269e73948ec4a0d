"""What runs in a search's pods. A ConfigMap takes it there, so it imports nothing else of nightrig."""
