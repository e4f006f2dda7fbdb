"""The proxy that the environment names for a platform."""

from urllib.request import getproxies, proxy_bypass

from yarl import URL

from nodgate_adapters.url_setting import check_url
from nodgate_channel.adapter import CannotConnect


def proxy_for(server: URL) -> URL | None:
    """Reads the environment once. aiohttp's `trust_env` would do so, in a thread, for every request."""
    proxies = getproxies()
    address = proxies.get(server.scheme) or proxies.get("all")
    if not address or proxy_bypass(server.host_port_subcomponent or ""):
        return None
    proxy = address if "://" in address else f"http://{address}"
    try:
        check_url(proxy, "http", "https")
    except ValueError as error:
        raise CannotConnect(f"The proxy for {server.host}, in HTTPS_PROXY or ALL_PROXY, {error}.") from None
    return URL(proxy)
