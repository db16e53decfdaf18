import numpy as np
import pytest

from fmpde._benchmarks.cole_hopf import burgers
from fmpde._benchmarks.schemes import Law, euler, kuramoto_sivashinsky, march, ssprk3

BURGERS = (lambda u: u**2 / 2, lambda u: u)


def _final(scheme, law, initial, viscosity, end, step):
    stepper = ssprk3 if scheme == "weno5" else euler
    times = np.array([0, end])
    return march(getattr(law, scheme), stepper, initial[None], viscosity, times, step)[0, -1]


@pytest.mark.parametrize(("scheme", "order"), [("rusanov", 1), ("upwind", 1), ("weno5", 5)])
def test_order_of_convergence_on_a_smooth_wave(scheme, order):
    errors = []
    for size in 64, 128:
        x, law = np.arange(size) / size, Law(lambda u: u, lambda u: 1 + 0 * u, 1 / size, True)
        u = _final(scheme, law, np.sin(2 * np.pi * x), 0.0, 0.25, 1e-4)
        errors.append(np.abs(u + np.cos(2 * np.pi * x)).mean())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.15)


def test_ssprk3_is_of_third_order():
    def error(steps):
        u = 1.0
        for _ in range(steps):
            u = ssprk3(lambda u, _: -(u**2), u, 0, 1 / steps)
        return abs(u - 0.5)

    assert np.log2(error(40) / error(80)) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("scheme", ["rusanov", "weno5"])
def test_a_shock_keeps_its_mass_and_the_rankine_hugoniot_speed(scheme):
    x = (np.arange(400) + 0.5) / 400
    initial = np.where((x > 0.1) & (x < 0.5), 1.0, 0.2)
    u = _final(scheme, Law(*BURGERS, 1 / 400, True), initial, 0.0, 0.3, 1e-3)
    assert u.mean() == pytest.approx(initial.mean(), abs=1e-12)
    assert x[u > 0.6].max() == pytest.approx(0.5 + 0.3 * 0.6, abs=1 / 400)


@pytest.mark.parametrize("scheme", ["rusanov", "weno5"])
def test_buckley_leverett_has_welges_front(scheme):
    def flux(u):
        return u**2 / (u**2 + (1 - u) ** 2 / 2)

    law = Law(flux, lambda u: u * (1 - u) / (u**2 + (1 - u) ** 2 / 2) ** 2, 1 / 512, False)
    x, s = np.linspace(0, 1, 513), np.linspace(0.03, 1, 1000)
    speed = ((flux(s) - flux(0.02)) / (s - 0.02)).max()
    u = _final(scheme, law, np.where(x < 0.2, 0.98, 0.02), 0.0, 0.4, 7e-4)
    assert x[u > 0.3].max() == pytest.approx(0.2 + 0.4 * speed, abs=0.015)


@pytest.mark.parametrize(("scheme", "error"), [("upwind", 3e-2), ("weno5", 3e-4)])
def test_viscous_burgers_follows_cole_hopf(scheme, error):
    x = np.linspace(-1, 1, 513)
    u = _final(scheme, Law(*BURGERS, 2 / 512, False), -np.sin(np.pi * x), 0.05, 0.6, 1e-4)
    assert np.abs(u - burgers(x, 0.6, 0.05)).max() < error


def test_etdrk4_is_of_fourth_order_and_keeps_the_mean():
    x = np.arange(64) / 64
    initial = (0.3 + np.sin(2 * np.pi * x) + np.cos(4 * np.pi * x))[None]
    coarse, fine, exact = (
        kuramoto_sivashinsky(initial, 22, np.array([0, 1]), step)[0, -1]
        for step in (0.01, 0.005, 0.0005)
    )
    assert np.log2(np.abs(coarse - exact).max() / np.abs(fine - exact).max()) > 3.5
    assert exact.mean() == pytest.approx(0.3)


def test_a_small_kuramoto_wave_grows_at_its_linear_rate():
    wave, k = 1e-8 * np.sin(4 * np.pi * np.arange(64) / 64), 4 * np.pi / 22
    u = kuramoto_sivashinsky(wave[None], 22, np.array([0, 1]), 0.1)[0, -1]
    np.testing.assert_allclose(u, wave * np.exp(k**2 - k**4), atol=1e-15)
