"""Peerscope's models: everything that is learned, and the snapshot that holds it."""
