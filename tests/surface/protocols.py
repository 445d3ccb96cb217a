"""What travels or is configured: the .proto, the tools that models call, and the URL schemes."""

import asyncio

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from omstore import Memory
from omstore.drivers.registry import catalog
from omstore_grpc.protocol import METHODS, SERVICE
from omstore_mcp import create_server


def describe():
    yield from _proto()
    with Memory("memory://") as memory:
        for tool in memory.tools("ada").values():
            yield _tool("tool", tool.name, tool.parameters)
        for tool in asyncio.run(create_server(memory, resource_id="ada").list_tools()):
            yield _tool("mcp", tool.name, tool.model_dump(by_alias=True)["inputSchema"])
    for backend, _ in catalog().backends:
        variables = [f"${each}" for each in backend.url_variables]
        yield " ".join(["store", backend.name, *backend.schemes, *variables])


def _proto():
    file = next(iter(METHODS.values())).request.DESCRIPTOR.file
    for name, (request, response) in METHODS.items():
        yield f"rpc {SERVICE}/{name}({request.DESCRIPTOR.name}) -> {response.DESCRIPTOR.name}"
    for message in file.message_types_by_name.values():
        for field in message.fields:
            named = field.message_type or field.enum_type
            kind = named.full_name if named else FieldDescriptorProto.Type.Name(field.type)
            label = "repeated " * field.is_repeated + "optional " * field.has_presence
            yield f"field {field.full_name} = {field.number}: {label}{kind}"
    for enum in file.enum_types_by_name.values():
        yield from (f"enum {enum.full_name}.{each.name} = {each.number}" for each in enum.values)


def _tool(kind, name, schema):
    required = schema.get("required", ())
    arguments = [each + "?" * (each not in required) for each in schema["properties"]]
    return f"{kind} {name}({', '.join(arguments)})"
