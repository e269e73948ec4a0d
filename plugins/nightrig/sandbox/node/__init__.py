"""The one node: a set of Linux namespaces with the Kubernetes daemons in it."""
