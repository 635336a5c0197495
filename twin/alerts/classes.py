"""The alert classes that Snort and Suricata ship, and what an alert weighs."""

_BY_PRIORITY = {
    1: """attempted-admin attempted-user inappropriate-content policy-violation shellcode-detect successful-admin
        successful-user trojan-activity unsuccessful-user web-application-attack""",
    2: """attempted-dos attempted-recon bad-unknown default-login-attempt denial-of-service misc-attack
        non-standard-protocol rpc-portmap-decode successful-dos successful-recon-largescale successful-recon-limited
        suspicious-filename-detect suspicious-login system-call-detect unusual-client-port-connection
        web-application-activity""",
    3: "icmp-event misc-activity network-scan not-suspicious protocol-command-decode string-detect unknown",
    4: "tcp-connection",
}
# Only one of the two ships these, and its public rule sets use them. The twin declares them to both.
_OF_ONE_ENGINE = {
    1: """client-side-exploit command-and-control credential-theft domain-c2 exploit-kit file-format malware-cnc
        targeted-activity""",
    2: "coin-mining external-ip-check pup-activity sdf social-engineering",
}
PRIORITIES = {
    name: priority for priority, names in [*_BY_PRIORITY.items(), *_OF_ONE_ENGINE.items()] for name in names.split()
}

# Table 1 of Hammar and Stadler's "Intrusion Prevention through Optimal Stopping and Self-Play".
BLOCKING_ORDER = [*_BY_PRIORITY[1].split(), *_BY_PRIORITY[2].split()[:5]]

SIGNS = frozenset(
    "coin-mining command-and-control domain-c2 malware-cnc successful-admin successful-user trojan-activity".split()  # noqa: SIM905
)
"""The classes that tell of a compromise, where the others tell of an attempt at most."""


def weight(priority: int) -> int:
    return 5 - priority if 1 <= priority <= 3 else 1
