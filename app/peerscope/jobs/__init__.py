"""Background imports and builds requested over HTTP: queued with Huey, run one at a time in a subprocess."""
