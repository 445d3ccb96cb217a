"""The table's keys and items."""

from contextlib import closing, contextmanager

from omstore.drivers.aws import AwsService
from tests.formats.databases import new_name


def dump(url):
    with closing(AwsService("dynamodb", url)) as aws:
        table = aws.client.describe_table(TableName=aws.name)["Table"]
        pages = aws.client.get_paginator("scan").paginate(TableName=aws.name)
        return {
            "table": {name: table[name] for name in ("KeySchema", "AttributeDefinitions")},
            "items": [item for page in pages for item in page["Items"]],
        }


@contextmanager
def loaded(url, contents):
    with closing(AwsService("dynamodb", url)) as aws:
        name, client = new_name(), aws.client
        client.create_table(TableName=name, BillingMode="PAY_PER_REQUEST", **contents["table"])
        client.get_waiter("table_exists").wait(TableName=name)
        puts = [{"PutRequest": {"Item": item}} for item in contents["items"]]
        while puts:
            reply = client.batch_write_item(RequestItems={name: puts[:25]})
            puts[:25] = reply["UnprocessedItems"].get(name, [])
        yield url.replace(f"{aws.name}?", f"{name}?", 1)
        client.delete_table(TableName=name)
