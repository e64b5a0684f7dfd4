"""A loopback server that speaks OpenAI's and Anthropic's APIs, and does as a test says.

It imports nothing from the product, so its rules and its bill are an independent check.
"""

from scripted.calls import Call, Mishap, Reply
from scripted.server import Provider

__all__ = ["Call", "Mishap", "Provider", "Reply"]
