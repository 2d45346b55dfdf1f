"""Peerscope: similar companies, competitors and valuations over HTTP."""
