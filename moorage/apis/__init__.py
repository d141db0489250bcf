"""Typed views of the Kubernetes objects that Moorage reads."""
