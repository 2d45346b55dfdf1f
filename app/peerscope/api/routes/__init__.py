"""The endpoints, grouped by resource. A route's `name` is its OpenAPI operation id, so it is public."""
