"""Use cases, as functions from a serving state and a request to a response. They do not depend on HTTP."""
