name: lab
zones:
  internet: {subnet: 10.40.0.0/24, external: true}
  dmz: {subnet: 10.40.1.0/24}
  office: {subnet: 10.40.2.0/24}
  decoys: {subnet: 10.40.3.0/24}

defaults:
  services: [http, ssh]
  accounts: {alice: blue-heron-41}
  link: {loss: 0%}

services:
  greeter:
    port: 4000
    command: "[ -e /tmp/slow ] && sleep 1; while true; do echo hello from $(id -un) | nc -lN 4000; done"
  # Any image will do, and this one is at hand.
  boxed: {port: 4001, image: "twin-node:latest", command: "exec python -m http.server 4001 -d /etc"}

vulnerabilities:
  OWN-1: {port: 4002, class: misc-attack}

nodes:
  attacker: {role: attacker, zone: internet}
  clients: {role: clients, zone: internet, traffic: {arrivals: 1/h, stay: 50ms}}
  gateway: {role: gateway, serves: [internet, dmz, decoys]}
  switch: {role: switch, zone: dmz}
  inner: {role: gateway, zone: dmz, via: switch, serves: office, ids: false}
  web: {zone: dmz, via: switch, services: [http, ssh, greeter, boxed], vulnerabilities: [CVE-2014-6271, OWN-1]}
  shell: {zone: dmz, via: switch, accounts: {admin: letmein}}
  files: {zone: office, vulnerabilities: [CVE-2017-7494]}
  honeypot: {role: honeypot, zone: decoys, vulnerabilities: [CVE-2014-6271]}

firewall:
  - {from: internet, to: [dmz, decoys]}
  - {from: internet, to: office, ports: [http]}
  - {from: web, to: files, ports: [445]}
  - {from: [dmz, office, decoys], to: internet, ports: [beacon]}

ids:
  rules:
    - alert tcp any any -> any 80 (msg:"Own rule"; content:"own-rule"; classtype:string-detect; sid:1;)
