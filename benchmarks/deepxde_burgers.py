"""Burgers' equation with the settings of DeepXDE's own example, on its PyTorch back end."""

import contextlib
import json
import os
import sys

import numpy as np
import scipy.io

os.environ["DDE_BACKEND"] = "pytorch"
import deepxde as dde


def residual(point, u):
    u_x, u_t = (dde.grad.jacobian(u, point, j=axis) for axis in (0, 1))
    return u_t + u * u_x - 0.01 / np.pi * dde.grad.hessian(u, point, i=0, j=0)


if __name__ == "__main__":
    dde.config.set_random_seed(0)
    box = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    conditions = [
        dde.icbc.DirichletBC(box, lambda _: 0, lambda _, at_wall: at_wall),
        dde.icbc.IC(box, lambda p: -np.sin(np.pi * p[:, :1]), lambda _, at_start: at_start),
    ]
    points = {"num_domain": 2540, "num_boundary": 80, "num_initial": 160}
    network = dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal")
    model = dde.Model(dde.data.TimePDE(box, residual, conditions, **points), network)
    with contextlib.redirect_stdout(sys.stderr):
        for optimizer, steps in ("adam", 15_000), ("L-BFGS", None):
            model.compile(optimizer, lr=1e-3 if steps else None)
            model.train(steps)
    known = scipy.io.loadmat(sys.argv[1])
    grid = np.stack(np.meshgrid(known["x"], known["t"], indexing="ij"), -1).reshape(-1, 2)
    misfit = model.predict(grid).ravel() - known["usol"].ravel()
    print(json.dumps({"relative_l2": np.linalg.norm(misfit) / np.linalg.norm(known["usol"])}))
