"""Upstash Redis storage for omstore, over its REST API."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []

_URL_VARIABLES = {
    "upstash": ("UPSTASH_REDIS_REST_URL", "KV_REST_API_URL"),
    "vercel-kv": ("KV_REST_API_URL",),
}


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name=name,
            api_version=1,
            records="omstore_upstash.driver:open_driver",
            url_variables=variables,
        )
        for name, variables in _URL_VARIABLES.items()
    ]
