"""Prefect flows, the job specification and the command line."""
