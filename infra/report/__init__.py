"""A run's report: a worker makes the `diagnosis`, and the flow lays out `contents` as HTML and Markdown."""
