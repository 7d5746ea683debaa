"""The MLflow model: `entry` is the file that consumers run, and `packaging` builds the folder around it."""
