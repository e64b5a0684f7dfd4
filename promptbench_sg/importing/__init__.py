"""Results that were made elsewhere, as runs: submission files, tables and other tools' logs."""
