"""MongoDB storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name="mongodb",
            api_version=1,
            schemes=["mongodb+srv"],
            records="omstore_mongodb.driver:MongoDriver",
            url_variables=["MONGODB_URI"],
        )
    ]
