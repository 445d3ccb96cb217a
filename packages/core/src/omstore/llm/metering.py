"""Calls the user's model, and reports each call."""

import inspect
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from omstore.errors import ConfigError, InvalidInputError, ModelError
from omstore.llm.providers import AnthropicModel, OpenAIModel, ProviderModel
from omstore.models.calls import ModelCall, ModelReply, ModelRequest, Purpose, Usage
from omstore.values.tokens import count_tokens
from omstore.values.tracing import span

ModelFunction = Callable[[ModelRequest], str | ModelReply]
Listener = Callable[[ModelCall], object]

log = logging.getLogger("omstore.model")

_PROVIDERS: dict[str, type[ProviderModel]] = {"openai": OpenAIModel, "anthropic": AnthropicModel}


@dataclass
class Reading:
    usage: Usage = field(default_factory=Usage)


class Meter:
    def __init__(self, listener: Listener | None) -> None:
        if listener is not None:
            check_function(listener, "on_model_call")
        self._listener = listener

    @contextmanager
    def call(
        self, model: str, purpose: Purpose, tenant: str, resource_id: str
    ) -> Iterator[Reading]:
        """Reports the call that the block makes, and turns its failure into a `ModelError`."""
        reading, started, failure = Reading(), time.monotonic(), None
        try:
            with span(f"omstore.model.{purpose}", {"gen_ai.request.model": model}) as current:
                yield reading
                for name, tokens in reading.usage if current else ():
                    current.set_attribute(f"gen_ai.usage.{name}", tokens)
        except Exception as error:
            failure = type(error).__name__
            if isinstance(error, ModelError):
                raise
            # Its text may quote the prompt, so only the cause holds it.
            raise ModelError(f"The model {model} failed with {failure}.") from error
        finally:
            self._report(
                model=model,
                purpose=purpose,
                tenant=tenant,
                resource_id=resource_id,
                usage=reading.usage,
                seconds=time.monotonic() - started,
                error=failure,
            )

    def _report(self, **call: Any) -> None:
        try:
            if self._listener:
                self._listener(ModelCall(**call))
        except Exception as error:
            log.warning("on_model_call raised %s.", type(error).__name__)


class MeteredModel:
    def __init__(self, model: str | ModelFunction, meter: Meter) -> None:
        self._owned = _from_name(model) if isinstance(model, str) else None
        self._function = self._owned or check_function(model, "model")
        function = self._function
        self._name = str(getattr(function, "name", getattr(function, "__name__", "callable")))
        self._meter = meter

    def __call__(self, request: ModelRequest) -> ModelReply:
        with self._meter.call(
            self._name, request.purpose, request.tenant, request.resource_id
        ) as it:
            reply = self._function(request)
            if isinstance(reply, str | None):
                reply = ModelReply(text=reply or "")
            if not isinstance(reply, ModelReply):
                raise ModelError(f"The model gave a {type(reply).__name__}, not str or ModelReply.")
            it.usage = reply.usage or Usage(
                input_tokens=count_tokens(request.system) + count_tokens(request.prompt),
                output_tokens=count_tokens(reply.text),
            )
        return reply

    def close(self) -> None:
        if self._owned:
            self._owned.close()


def _from_name(model: str) -> ProviderModel:
    provider, _, name = model.partition(":")
    if provider not in _PROVIDERS or not name:
        raise ConfigError('model must be "openai:NAME", "anthropic:NAME", a function or None.')
    return _PROVIDERS[provider](name)


def check_function(function: Any, what: str) -> Callable[..., Any]:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise InvalidInputError(f"{what} must be a plain function. It runs in a worker thread.")
    return function  # type: ignore[no-any-return]
