"""The scheduler of a `Memory` that has settings to record."""

import logging

from omstore.db.resource import Resource
from omstore.errors import UnavailableError
from omstore.observation.requirements import RecordingTenant
from omstore.observation.scheduler import Scheduler
from omstore.records.appending import Outcome

logger = logging.getLogger("omstore.engine")


class RecordingScheduler(Scheduler):
    """Covers the application that gains a setting and appends only to resources that exist."""

    def after_append(self, resource: Resource, thread_key: str, outcome: Outcome) -> None:
        if isinstance(resource.tenant, RecordingTenant):
            try:
                resource.tenant.record(again=False)
            except UnavailableError as error:  # The append is stored, so it must not fail.
                logger.warning("The settings are recorded with the next append: %s", error)
        super().after_append(resource, thread_key, outcome)
