"""Print the OpenAPI specification. `python -m peerscope.api > openapi.yaml` updates the committed copy."""

import sys

import yaml

from peerscope.api.app import create_app
from peerscope.settings import Settings

if __name__ == "__main__":
    # `model_construct` ignores the environment, whose settings could require a store.
    specification = create_app(Settings.model_construct()).openapi()
    yaml.safe_dump(specification, sys.stdout, sort_keys=False, width=110)
