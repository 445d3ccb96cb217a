"""A command for each key."""

from contextlib import contextmanager

from redis import Redis, RedisCluster

_FORMS = {
    "hash": ("HSET", "HGETALL"),
    "set": ("SADD", "SMEMBERS"),
    "zset": ("ZADD", "ZRANGE", 0, -1, "WITHSCORES"),
}


def commands_of(send):
    """`send` gives a command's reply as it is on the wire."""
    commands = []
    for key in sorted(send("KEYS", "*")):
        write, read, *options = _FORMS[send("TYPE", key)]
        values = send(read, key, *options)
        commands.append([write, key, *(values[::-1] if write == "ZADD" else values)])
    return commands


def dump(url):
    with Redis.from_url(url, decode_responses=True, protocol=2) as client:
        client.response_callbacks.clear()
        return commands_of(client.execute_command)


@contextmanager
def loaded(url, contents):
    address = url.replace("valkey", "redis", 1)
    with Redis.from_url(address) as single:
        form = RedisCluster if single.info("cluster")["cluster_enabled"] else Redis
    with form.from_url(address) as client:
        for command in contents:
            client.execute_command(*command)
    yield url
