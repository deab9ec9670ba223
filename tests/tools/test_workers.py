"""No worker hangs, or outlives its server."""

import asyncio
import os

from shapely_ad._tools.analysis.results import Settings
from shapely_ad._tools.server.worker import Patience, Question, Worker
from tests.tools.client import Client

# mypy runs a plugin as it starts a build.
HOLDING_THE_GIL = "sum(range(10**15))\n"
SPINNING = "pipe = open('alive', 'w')\nwhile True: pass\n"


def stall(project, plugin):
    project.write("stalling.py", plugin)
    project.write("mypy.ini", "[mypy]\nplugins = stalling.py\n")
    return project.write("model.py", "")


def test_a_stuck_worker_is_stopped(project):
    path = str(stall(project, HOLDING_THE_GIL))
    question = Question(Settings(), path, {path: ""}, [], patience=Patience(0.2, 0.2))
    answer = asyncio.run(Worker(str(project.folder)).ask(question))
    assert "with no answer" in answer.outcome.summary


def test_a_busy_worker_ends_when_its_server_is_killed(project):
    os.mkfifo(project.folder / "alive")
    with Client(project.folder) as client:
        client.open(stall(project, SPINNING))
        with open(project.folder / "alive") as pipe:
            client.process.kill()
            assert pipe.read() == ""  # It returns once the worker has gone.
