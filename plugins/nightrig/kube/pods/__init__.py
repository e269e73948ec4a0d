"""Look inside pods: follow their logs, run commands in them, and send requests from them."""
