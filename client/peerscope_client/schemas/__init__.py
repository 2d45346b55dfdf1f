"""The request and response models of the HTTP API, shared by the server and the client.

Class and field names are public: `openapi.yaml` is generated from them. These modules import only pydantic
and the standard library. Type aliases are plain assignments, because a `type` statement would add a named
schema to the specification.
"""
