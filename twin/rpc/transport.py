"""Servers that refuse every call without their token, and the matching credentials."""

import hmac
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc

from twin.errors import InputError, TwinError

_OPTIONS = [
    ("grpc.max_receive_message_length", 32 << 20),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
]


def bearer(token: str) -> tuple[tuple[str, str]]:
    return (("authorization", f"Bearer {token}"),)


def _refuse(_requests: object, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")


class _TokenGuard(grpc.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = bearer(token)[0][1].encode()

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], details: grpc.HandlerCallDetails
    ) -> Any:
        given = str(dict(details.invocation_metadata).get("authorization", "")).encode()
        if hmac.compare_digest(given, self._expected):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


def guarded_server(address: str, token: str, patience: float = 30) -> grpc.Server:
    """A caller that is frozen or cut off closes nothing. Its calls end after at most `patience` seconds of silence."""
    third = round(patience * 1000 / 3)
    keepalive = [("grpc.keepalive_time_ms", third), ("grpc.http2.ping_timeout_ms", 2 * third)]
    # Each `twin exec` holds a thread, and a call that finds none waits in silence.
    server = grpc.server(ThreadPoolExecutor(256), interceptors=[_TokenGuard(token)], options=_OPTIONS + keepalive)
    server.add_insecure_port(address)
    return server


def channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, options=_OPTIONS)


@contextmanager
def explained(context: grpc.ServicerContext) -> Iterator[None]:
    """On a server, sends our errors to the caller. `calling` is the other half."""
    try:
        yield
    except TwinError as error:
        code = grpc.StatusCode.INVALID_ARGUMENT if isinstance(error, InputError) else grpc.StatusCode.ABORTED
        # gRPC carries the message in a header of 8 KiB, where a byte may take three.
        context.abort(code, str(error).encode(errors="replace")[:2000].decode(errors="ignore"))


@contextmanager
def calling(peer: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise _failure(error, peer) from None


def _failure(error: grpc.RpcError, peer: str) -> TwinError:
    match error.code():
        case grpc.StatusCode.INVALID_ARGUMENT:
            return InputError(error.details())
        case grpc.StatusCode.ABORTED:
            return TwinError(error.details())
        case grpc.StatusCode.UNAVAILABLE:
            return TwinError(f"{peer} is down or out of reach")
        case grpc.StatusCode.DEADLINE_EXCEEDED | grpc.StatusCode.CANCELLED:
            return TwinError(f"{peer} did not answer in time")
    return TwinError(f"{peer}: {error.details()}")
