"""Redis and Valkey storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []

_URL_VARIABLES = {"redis": ("REDIS_URL",), "valkey": ("VALKEY_URL", "REDIS_URL")}


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name=name,
            api_version=1,
            schemes=(f"{name}s",),
            records="omstore_redis.driver:RedisDriver",
            url_variables=variables,
        )
        for name, variables in _URL_VARIABLES.items()
    ]
