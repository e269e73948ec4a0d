"""The compiled core: node state, fragmentation, and the loop that places pods."""
