"""The state of one serving process: the live snapshot with later writes, work queues, cache and metrics."""
