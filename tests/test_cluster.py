"""A real Dask cluster on this machine, whose workers share no folder with the study."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import fmpde

distributed = pytest.importorskip("distributed")


@pytest.fixture
def dask():
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            Path("elsewhere").mkdir(exist_ok=True)
            process = subprocess.Popen(command, cwd="elsewhere", stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def test_a_cluster_gives_the_same_results_although_a_worker_is_killed(dask):
    Path("known.csv").write_text("t,u\n0,1\n1,0.36788\n")
    problem = fmpde.Problem(
        equations="u_t = -u",
        conditions="u = 1 at t = 0",
        domain={"t": [0, 1]},
        reference="known.csv",
    )
    options = {"models": ["pinn"], "seeds": 3, "steps": 3}
    dask("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
    with distributed.Client(scheduler_file="elsewhere/scheduler.json") as client:
        address = json.loads(Path("elsewhere/scheduler.json").read_text())["address"]
        doomed = dask("worker", address, "--nthreads", "1", "--no-nanny")
        with ThreadPoolExecutor() as pool:
            remote = pool.submit(fmpde.compare, problem, **options, scheduler=address, out="study")
            while not list(Path("study/runs").glob("[!.]*.json")) and not remote.done():
                time.sleep(0.05)
            assert any(client.processing().values())
            doomed.kill()
            dask("worker", address, "--nthreads", "1", "--no-nanny")
            (here,), (there,) = fmpde.compare(problem, **options).rows, remote.result().rows
    assert there["seeds"] == 3 and there | {"seconds": 0} == here | {"seconds": 0}
