"""Kubeflow Trainer's TrainJobs, and the JobSets that run them."""
