"""Bedrock, Vertex and Foundry: their addresses, their ways to sign in, and their SDK clients."""
