"""Scenarios that record what users see and store, so that two versions can be compared.

They run under old commits too, and so use nothing but the public surface.
"""
