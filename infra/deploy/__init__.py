"""Deployment files, and `topology`, which starts the same services as plain processes."""
