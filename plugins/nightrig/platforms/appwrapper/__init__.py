"""AppWrappers: the controller's `v1beta2`, and MCAD's `v1beta1` under either of its groups."""
