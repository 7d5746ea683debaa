"""From users' node and edge tables to a stored graph. `building.prepare` is the table of contents."""
