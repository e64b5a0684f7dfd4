"""The `hf:` backend. Only `backend.py` may be imported without torch."""
