# Two images: `kafka`, and `node`, which also runs the controller. Build from the repository's root.
ARG BASE=debian:trixie-slim

FROM $BASE AS base
ENV DEBIAN_FRONTEND=noninteractive LANG=C.UTF-8
RUN printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
    && echo 'APT::Install-Recommends "false"; Dpkg::Options { "--force-unsafe-io"; };' > /etc/apt/apt.conf.d/twin \
    && apt-get update && apt-get install -y ca-certificates
# Behind a proxy that inspects TLS, pip, rattler and Maven need its certificate. A pattern may match nothing, so it has company.
COPY containers/kafka/pom.xml containers/*.crt /build/
RUN cd /usr/local/share/ca-certificates \
    && (cat /build/*.crt 2>/dev/null || true) | awk '/BEGIN CERT/ { n++ } n { print > n ".crt" }' \
    && update-ca-certificates >/dev/null 2>&1

FROM base AS java
RUN apt-get update && apt-get install -y openjdk-25-jre-headless >/dev/null

FROM java AS jars
RUN apt-get update && apt-get install -y maven
RUN mvn --batch-mode --quiet -f /build/pom.xml dependency:copy-dependencies -DoutputDirectory=/opt/kafka

FROM java AS kafka
COPY --from=jars /opt/kafka /opt/kafka
COPY containers/kafka/server.properties /etc/kafka.properties
# The heap is claimed at the start; otherwise it looks like a leak for hours.
ENV CLASSPATH=/opt/kafka/* \
    JDK_JAVA_OPTIONS="-Xms256m -Xmx256m -XX:+AlwaysPreTouch -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
--sun-misc-unsafe-memory-access=allow -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
RUN java kafka.tools.StorageTool format --cluster-id dHdpbi1rYWZrYS1icm9rZQ --config /etc/kafka.properties \
    && chown -R nobody /var/lib/kafka
USER nobody
CMD exec java kafka.Kafka /etc/kafka.properties --override advertised.listeners=PLAINTEXT://$(hostname -i):9092

# A stage of its own, so that a change elsewhere in pyproject.toml installs nothing anew.
FROM base AS requirements
COPY pyproject.toml /build/
RUN sed -n '/^node = /,/^]/s/^ *"\(.*\)",$/\1/p' /build/pyproject.toml > /build/requirements.txt

# Debian's own Python is older than this project's, so it only fetches conda-forge's.
FROM base AS python
RUN apt-get update && apt-get install -y python3-venv
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
RUN python3 -m venv /build/venv && /build/venv/bin/pip install --no-cache-dir 'py-rattler~=0.30.2' \
    && /build/venv/bin/python -c 'import asyncio, rattler; \
found = rattler.solve(["conda-forge"], ["python 3.15.*", "pip"], virtual_packages=rattler.VirtualPackage.detect()); \
asyncio.run(rattler.install(asyncio.run(found), "/opt/python", show_progress=False))'
COPY --from=requirements /build/requirements.txt /build/
RUN /opt/python/bin/python -m compileall -q /opt/python/lib/python3.15 && /opt/python/bin/python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir -r /build/requirements.txt

FROM base AS node
RUN apt-get update && apt-get install -y \
    curl ethtool iproute2 iptables iputils-ping lighttpd netcat-openbsd nginx nmap openssh-client \
    openssh-server openvswitch-switch procps suricata
COPY --from=python /opt /opt
# Emulated users and attackers run as `guest`, and nothing in the image can raise them.
RUN useradd --create-home --uid 2000 guest && mkdir -p /run/sshd \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} +
ENV PATH=/opt/venv/bin:$PATH PYTHONPATH=/opt/twin GRPC_ENABLE_FORK_SUPPORT=0 GRPC_VERBOSITY=ERROR MALLOC_ARENA_MAX=2
COPY containers /opt/twin/containers
COPY emulation_configs /opt/twin/emulation_configs
COPY learners /opt/twin/learners
COPY twin /opt/twin/twin
RUN python -m compileall -q /opt/twin && chmod -R a+rX /opt/twin
CMD ["python", "-m", "twin.agent"]
