"""`auto`: a search over recipes within a time budget, on validation nodes alone."""
