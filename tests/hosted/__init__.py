"""Hosted models, money and faults, over real HTTP with the real SDKs."""
