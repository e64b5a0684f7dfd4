"""How what earlier releases stored is read today. Nothing is rewritten, and no key changes."""
