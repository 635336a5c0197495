"""Self-contained HTML pages. A problem's module has `write_scores` for `evaluate`, and `write_study` for `compare`."""
