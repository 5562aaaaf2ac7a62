from contextlib import AbstractAsyncContextManager

from sat.teamwork.task import Task
from sat.teamwork.team import ModelEndpoint


def open_endpoint(task: Task) -> AbstractAsyncContextManager[ModelEndpoint]:
    raise NotImplementedError
