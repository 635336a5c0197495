"""The gRPC services and Kafka records. `make protos` writes the `_pb2` modules from protos/."""

AGENT_PORT = 7000
CANARY_PORT = 7001
CONTROLLER_PORT = 7100
KAFKA_PORT = 9092
OPENFLOW_PORT = 6653
VXLAN_PORT = 4790
BEACON_PORT = 8443
# Links send from the ports up to this one. Users can bind any other, and so cannot pass for a link.
LAST_PRIVILEGED_PORT = 2
TOPIC = "reports"
IMPLANT_PIPE = "/run/implant"
TOKEN_FILE = "/run/twin-token"
