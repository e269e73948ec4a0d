"""Real operators, built from their Go modules and run as pods from their own manifests."""
