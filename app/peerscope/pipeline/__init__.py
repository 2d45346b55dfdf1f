"""The batch steps that commands and jobs share: import, export, build and publish, and evaluation."""
