"""The inference worker, the only serving process that imports torch, and the API's client for it."""
