"""A real Kubernetes cluster for tests, with no Docker and no registry. See docs/testing.md."""
