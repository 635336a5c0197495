"""A team's own Snort, Suricata and CSV alert logs: reading them, and cutting them into steps."""
