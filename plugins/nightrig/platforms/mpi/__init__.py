"""The Kubeflow MPI operator, and its `v2beta1` MPIJobs."""
