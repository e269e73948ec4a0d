"""mpi-operator."""
