"""The text of each object, by its key below the URL's prefix."""

from contextlib import closing, contextmanager

from omstore.drivers.aws import AwsService
from tests.formats.databases import new_name, with_path


def dump(url):
    with closing(AwsService("s3", url)) as aws:

        def text(key):
            return aws.client.get_object(Bucket=aws.name, Key=key)["Body"].read().decode()

        pages = aws.client.get_paginator("list_objects_v2").paginate(Bucket=aws.name)
        keys = [each["Key"] for page in pages for each in page["Contents"]]
        return {key.removeprefix(aws.path): text(key) for key in keys}


@contextmanager
def loaded(url, contents):
    with closing(AwsService("s3", url)) as aws:
        prefix = f"{aws.path}/{new_name()}".lstrip("/")
        for key, text in contents.items():
            aws.client.put_object(Bucket=aws.name, Key=prefix + key, Body=text.encode())
    yield with_path(url, prefix)
