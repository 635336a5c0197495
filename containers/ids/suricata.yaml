%YAML 1.1
---
# What public rule sets use. snort.lua has the same.
vars:
  address-groups: {HOME_NET: any, EXTERNAL_NET: any, DNS_SERVERS: any, HTTP_SERVERS: any, SIP_SERVERS: any,
    SMTP_SERVERS: any, SQL_SERVERS: any, TELNET_SERVERS: any}
  port-groups: {FILE_DATA_PORTS: "[80,110,143]", FTP_PORTS: "21", HTTP_PORTS: "80", ORACLE_PORTS: "1521",
    SHELLCODE_PORTS: "!80", SIP_PORTS: "[5060,5061]", SSH_PORTS: "22"}
rule-files: [/ids/rules]
classification-file: /ids/classes
reference-config-file: /dev/null
threshold-file: /dev/null

# One thread keeps the packets in order, so a canary's alert proves that all before it were inspected.
runmode: workers
nfq: {mode: accept, fail-open: no}
detect: {profile: low}
mpm-algo: ac
spm-algo: bm
stream: {inline: yes, checksum-validation: no, midstream: true, memcap: 64mb, reassembly: {memcap: 64mb}}
flow: {memcap: 64mb}
flow-timeouts:
  default: {new: 10, established: 60, emergency-new: 2, emergency-established: 10}
  udp: {new: 10, established: 60, emergency-new: 2, emergency-established: 10}
  icmp: {new: 10, established: 60, emergency-new: 2, emergency-established: 10}
  tcp: {new: 10, established: 60, closed: 5, emergency-new: 2, emergency-established: 10, emergency-closed: 1}

stats: {enabled: no}
unix-command: {enabled: no}
logging:
  default-log-level: warning
  outputs:
    - console: {enabled: yes}
outputs:
  - eve-log:
      enabled: yes
      filename: eve.json
      types:
        - alert: {metadata: no}
        # Past a memory cap Suricata drops traffic unseen, and only this record says so.
        - drop: {alerts: no, flows: all}
