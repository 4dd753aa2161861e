"""Find the API server and the credentials for it."""

import os
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoClusterError(Exception):
    pass


class Login(NamedTuple):
    server: str
    tls: ssl.SSLContext
    authorization: Callable[[], Awaitable[str | None]]  # Asked before every request, since tokens rotate.
    namespace: str = "default"  # The context's.


class Target(NamedTuple):
    """kubectl's --kubeconfig and --context."""

    kubeconfig: str | None = None
    context: str | None = None


USUAL = Target()


def in_cluster() -> bool:
    return "KUBECONFIG" not in os.environ and "KUBERNETES_SERVICE_HOST" in os.environ and SERVICE_ACCOUNT.exists()


def from_service_account() -> Login:
    async def authorization() -> str:
        return f"Bearer {(SERVICE_ACCOUNT / 'token').read_text().strip()}"

    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    tls = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses the authorities of older clusters.
    return Login(f"https://{f'[{host}]' if ':' in host else host}:{port}", tls, authorization)


async def from_kubeconfig(target: Target) -> Login:
    # Imported here because the client costs 30 MiB, which an agent in a pod can do without.
    from kubernetes.aio import client, config

    settings = client.Configuration()
    try:
        await config.load_kube_config(*target, client_configuration=settings, persist_config=False)
        contexts, current = config.list_kube_config_contexts(target.kubeconfig)
    except config.ConfigException as error:
        raise NoClusterError(f"no usable kubeconfig: {error}") from None

    async def authorization() -> str | None:
        value: str | None = (await settings.auth_settings()).get("BearerToken", {}).get("value")
        return value

    context = next((each for each in contexts if each["name"] == target.context), current)["context"]
    tls = client.rest.RESTClientObject(settings).ssl_context
    return Login(settings.host.rstrip("/"), tls, authorization, context.get("namespace") or "default")


async def login(target: Target = USUAL) -> Login:
    return from_service_account() if target == USUAL and in_cluster() else await from_kubeconfig(target)
