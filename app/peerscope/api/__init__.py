"""The HTTP layer: middleware, authentication, request parsing and thin routes over `peerscope.services`."""
