"""Modelica models against their exact solutions, or SciPy on equations written out apart."""

import pickle
import sys

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq

import torch
from support.mirror import mirrored_kernel, modelica_wheels
from tablab import sim

close = np.testing.assert_allclose


def model(body, before="", **options):
    return sim.from_modelica(f"{before} model M {body} end M;", "M", **options)


def run(body, before="", **options):
    solution = model(body, before, **{"dtype": "float64", "rtol": 1e-9, **options}).solve()
    assert solution.success
    return solution


def scipy(f, y0, t):
    return solve_ivp(f, (t[0], t[-1]), y0, "DOP853", t, rtol=1e-11, atol=1e-12).y


DECAY = """
  parameter Real half = 1, rate = log(2) / half, amount = 3;
  input Real feed;
  Real x(start = 2 * amount), loss = rate * x;
equation
  der(x) = feed - loss;
  annotation(experiment(StartTime = 1, StopTime = 3, Interval = 0.3, Tolerance = 1e-5));
"""

CIRCUITS = """
package Parts
  import Modelica.Units.SI;
  connector Pin SI.Voltage v; flow SI.Current i; end Pin;
  partial model Port
    Pin p, n; Real v = p.v - n.v, i = p.i;
  equation
    0 = p.i + n.i;
  end Port;
  model Resistor extends Port; parameter Real R = 1; equation R * i = v; end Resistor;
  model Capacitor extends Port(v(start = 0)); parameter Real C = 1;
    equation C * der(v) = i; end Capacitor;
  model Battery extends Port; parameter Real E = 1; equation v = E; end Battery;
  model Diode extends Port; equation i = 1e-3 * (exp(v / 0.1) - 1); end Diode;
  model Ground Pin p; equation p.v = 0; end Ground;
  model Stage
    parameter Real R = 1;
    Pin a, b, low; Resistor r(R = R); Capacitor c;
  equation
    connect(a, r.p); connect(r.n, b); connect(b, c.p); connect(c.n, low);
  end Stage;
end Parts;
"""


def plate(side):
    return f"""
      parameter Integer N = {side}; parameter Real k = 1;
      Real u[N, N];
    initial equation
      for i in 2:N - 1, j in 1:N loop u[i, j] = sin(i + 2 * j); end for;
    equation
      u[1, :] = fill(1, N);
      u[end, :] = u[end - 1, :];
      for i in 2:N - 1, j in 1:N loop
        der(u[i, j]) = k * (u[i - 1, j] + u[i + 1, j] - 3 * u[i, j]
          + (if j == 1 then 0 else u[i, j - 1])) + 0.1 * u[i, mod(j, N) + 1];
      end for;
    """


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-2 ^ 2 + 12 / 2 / 3 - 1 - 1", -4),
        ("7 / 2 + div(-7, 2) + 10 * mod(-7, 2) + 100 * rem(-7, 2) + integer(-0.5)", -90.5),
        ("if not 1 > 2 and 2 >= 2 or false then 1 elseif true then 2 else 3", 1),
        ("{1, 2} * [1, 2; 3, 4] * {1, 10} + sum({1, 2} .* {3, 4})", 118),
        ("sum(i * j for i in 1:3, j in 2:2:5) + product(5:-2:1) + max({3, 9}) + min(4, 2)", 62),
        ("{1, 10, 100} * cross({1, 2, 3}, {4, 5, 7}) + size(zeros(2, 5), 2)", -246),
        ("sum(transpose([1, 2; 3, 4]) * {1, 0}) + sum(cat(1, {1}, linspace(0, 1, 3)))", 5.5),
        ("sum({10 * i + j for i in 1:2, j in 1:3} * {1, 0}) + sum(2 for i in 1:4)", 44),
        ("Modelica.Math.atan2(1, 0) / Modelica.Constants.pi + sum(diagonal({2, 3}))", 5.5),
    ],
)
def test_expressions(expression, expected):
    close(run(f"Real y = {expression};", t_eval=[1])["y"], expected)


def test_the_experiment_sets_defaults_and_options_override_it():
    sol = model(DECAY).solve()
    close(sol.t, [*np.arange(1, 3, 0.3), 3])
    assert (sol.details.rtol, sol.details.device, sol.names) == (1e-5, "gpu", ["x"])
    close(sol["x"], 6 * 0.5 ** (sol.t - 1), rtol=1e-4)
    close(sol["der(x)"], -np.log(2) * sol["x"], rtol=1e-6)
    fixed = model(DECAY, t_span=(0, 1), device="cpu").solve(dt=0.01)
    assert (fixed.details.method, fixed.t[-1]) == ("rk4", 1)
    close(fixed["x"][-1], 3, rtol=1e-6)


def test_parameters_reach_those_that_follow_them_and_the_first_state():
    decay = model(DECAY, dtype="float64", rtol=1e-9)
    assert decay.params == {"half": 1, "amount": 3, "feed": 0}
    close(decay.solve(params={"half": 2, "amount": 5})["x"][-1], 5)
    close(decay.solve(params={"rate": 0, "feed": 1})["x"][-1], 8)
    decay.params["amount"] = 4
    close(decay.solve()["x"][-1], 2)
    close(decay.start().advance(1).y_final, 4)
    close(decay.start().advance(1, {"amount": 7}).y_final, 7)
    with pytest.raises(TypeError, match=r"no parameter or input 'halve'.*half"):
        decay.solve(params={"halve": 1})


def test_a_sweep_with_its_variables_plots_and_pickle():
    half, amount = np.array([[1, 2, 4], [1, 2, 3]])
    sol = model(DECAY, sweep={"half": half, "amount": amount}).solve()
    x = 2 * amount[:, None] * 0.5 ** ((sol.t - 1) / half[:, None])
    for each in (sol, pickle.loads(pickle.dumps(sol))):
        close(each["x"], x, rtol=1e-4)
        close(each["loss"], x * np.log(2) / half[:, None], rtol=1e-4)
    for figure in (
        sol.plot("loss"),
        sol.plot("x", "loss", kind="phase"),
        sol.plot("loss", member=1),
    ):
        assert "loss" in figure._repr_mimebundle_()["image/svg+xml"]
    with pytest.raises(KeyError, match="nearest are loss"):
        sol["los"]


def test_gradients():
    half = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    decay = model(DECAY, params={"half": half}, dtype="float64", rtol=1e-9)
    decay.solve()["x"][-1].backward()
    close(half.grad, 1.5 * np.log(2), rtol=1e-6)
    with pytest.raises(TypeError, match="amount moves the first state"):
        decay.solve(params={"amount": half})


def test_a_field_with_algebraic_edges():
    def f(t, y):
        u = y.reshape(8, 10)
        rows = np.vstack([np.ones(10), u, u[-1]])
        left = np.pad(u, ((0, 0), (1, 0)))[:, :-1]
        return np.ravel(rows[:-2] + rows[2:] - 3 * u + left + 0.1 * np.roll(u, -1, 1))

    sol = model(plate(10), dt=0.02, t_eval=[0, 0.5, 1]).solve()
    start = np.sin(np.arange(2, 10)[:, None] + 2 * np.arange(1, 11))
    inner = scipy(f, start.ravel(), sol.t).reshape(8, 10, -1)
    assert sol.details.device == "gpu"
    close(sol["u"], np.concatenate([np.ones((1, 10, 3)), inner, inner[-1:]]), atol=1e-5)
    close(sol["u[2,3]"], inner[0, 2], atol=1e-5)
    assert "the field u" in repr(sol.plot()._repr_mimebundle_())
    with pytest.raises(IndexError, match="start at 1"):
        sol["u[0,1]"]


def test_arrays_stay_arrays_and_their_sizes_are_set_once():
    small, large = (model(plate(6), params={"N": n}, dt=0.1) for n in (12, 300))
    tapes = [each._tracer.trace(each.params).system.tape for each in (small, large)]
    assert len(tapes[0].instructions) == len(tapes[1].instructions)
    assert not any(op in ("take", "where") for op, *_ in tapes[1].instructions)
    with pytest.raises(ValueError, match="N decides the model's sizes"):
        small.solve(params={"N": 13})


def test_if_equations_over_large_arrays():
    sol = run(
        """Real u[80, 80], w[80, 80];
        equation
          for i in 1:80, j in 1:80 loop
            if i ^ 2 + j ^ 2 < 900 then der(u[i, j]) = i; else der(u[i, j]) = -j; end if;
          end for;
          if time < 2 then w = transpose(u); else w = 2 * u; end if;""",
        t_span=(0, 3), dt=1, rtol=None, t_eval=[1, 3],
    )  # fmt: skip
    i, j = np.ogrid[1:81, 1:81]
    slope = np.where(i**2 + j**2 < 900, i, -j)
    close(sol["w"], np.stack([slope.T, 6 * slope], -1))


def test_matrices_recurrences_and_linear_loops():
    sol = run(
        """parameter Real A[2, 2] = [0, 1; -4, -1], B[:, :] = {{2, 1}, {1, 3}};
        Real x[2](start = {1, 0}), total[3];
        equation
          B * der(x) = A * x;
          total[1] = x[1];
          for i in 2:3 loop total[i] = total[i - 1] + i * x[2]; end for;""",
        t_eval=[1],
    )
    x = expm(np.linalg.solve([[2, 1], [1, 3]], [[0, 1], [-4, -1]]))[:, 0]
    close(sol["x"][:, 0], x)
    close(sol["total[3]"], x[0] + 5 * x[1])
    assert "x[2]" in sol.plot()._repr_mimebundle_()["image/svg+xml"]


def test_if_equations_on_parameters_and_on_states():
    lag = """parameter Real T = 0; Real y, z;
    equation
      if T > 0 then T * der(y) = 1 - y; else y = 1; end if;
      if y < 0.5 then z = 2 * y; else z + y = 3; end if;"""
    close(run(lag)["z"], 2)
    sol = run(lag, params={"T": 1})
    y = 1 - np.exp(-sol.t)
    close(sol["z"], np.where(y < 0.5, 2 * y, 3 - y), atol=1e-7)


def test_functions_and_constants_of_packages():
    tools = """package Tools
      constant Real gain = 2;
      function horner
        input Real c[:]; input Real x; input Real limit = 100; output Real y; output Real n;
      protected Real seen[size(c, 1)];
      algorithm
        y := 0;
        for i in 1:size(c, 1) loop y := y * x + c[i]; seen[i] := y; end for;
        if y > limit then y := limit; end if;
        n := gain * sum(seen);
      end horner;
    end Tools;"""
    sol = run(
        """import Tools.*; Real a, b, c[2];
        equation
          (a, b) = horner({1, 2, 3}, time, limit = 4);
          for i in 1:2 loop c[i] = Tools.horner({i, Tools.gain}, time); end for;""",
        tools,
    )
    t = sol.t
    close(sol["a"], np.minimum(t**2 + 2 * t + 3, 4))
    close(sol["b"], 2 * (1 + t + 2 + t**2 + 2 * t + 3))
    close(sol["c"], [t + 2, 2 * t + 2])


def test_a_ladder_of_components_with_connectors_of_their_own():
    sol = run(
        """Parts.Battery source(E = 2); Parts.Ground ground;
        Parts.Stage stage[3](R = {1, 2, 4}, each c(C = 0.5));
        equation
          connect(source.p, stage[1].a); connect(source.n, ground.p);
          for k in 1:3 loop
            connect(stage[k].low, ground.p);
            if k > 1 then connect(stage[k - 1].b, stage[k].a); end if;
          end for;""",
        CIRCUITS,
    )
    v = scipy(lambda t, v: 2 * np.diff([*(np.diff([2, *v]) / [1, 2, 4]), 0]), [0, 0, 0], sol.t)
    assert sol.names == [f"stage[{k}].c.v" for k in (1, 2, 3)]
    close(sol.y, v, atol=1e-7)
    close(sol["source.i"], v[0] - 2, atol=1e-7)


def test_a_bridge_is_a_linear_loop_that_a_sweep_can_change():
    bridge = model(
        """Parts.Battery e; Parts.Ground g; Parts.Capacitor c;
        Parts.Resistor a(R = 1), b(R = 2), d(R = 3), f(R = 4), m(R = 5);
        equation
          connect(e.p, a.p); connect(e.p, b.p); connect(a.n, d.p); connect(b.n, f.p);
          connect(a.n, m.p); connect(b.n, m.n); connect(d.n, c.p); connect(f.n, c.p);
          connect(c.n, e.n); connect(e.n, g.p);""",
        CIRCUITS,
    )
    sol = bridge.solve(sweep={"m.R": [5, 1e-4]})
    for member, middle in enumerate([5, 1e-4]):
        g = 1 / middle
        nodes = np.linalg.solve([[1 + 1 / 3 + g, -g], [-g, 1 / 2 + 1 / 4 + g]], [1, 1 / 2])
        close(sol["c.v"][member], 1 - np.exp(-sol.t * (nodes @ [1 / 3, 1 / 4])), atol=1e-5)


def test_a_diode_makes_an_implicit_equation():
    sol = run(
        """Parts.Battery e; Parts.Ground g; Parts.Capacitor c; Parts.Resistor r; Parts.Diode d;
        equation
          connect(e.p, r.p); connect(r.n, d.p); connect(d.n, c.p); connect(c.n, e.n);
          connect(e.n, g.p);""",
        CIRCUITS,
        t_eval=[0, 0.5, 1],
    )

    def current(t, v):
        return [brentq(lambda i: v[0] + i + 0.1 * np.log1p(1e3 * i) - 1, 0, 1, xtol=1e-14)]

    v = scipy(current, [0], sol.t)
    assert sol.details.method == "rosenbrock"
    close(sol["c.v"], v[0], atol=1e-6)
    close(sol["d.i"][0], current(0, [0]), atol=1e-6)


def test_initial_equations():
    sol = model(
        """parameter Real q = 4;
        Real level(start = 1), a(start = 5), b, c(start = 2, fixed = true), d;
        Real out = sqrt(level), e(start = 7, fixed = true) = a + b;
        initial equation der(level) = 0; d = 3 * c;
        equation der(level) = q - out; der(a) = 0; der(b) = 0; der(c) = 0; der(d) = 0;""",
        dtype="float64",
        sweep={"q": [4, 0.5]},
    ).solve()
    close(sol.y[..., 0], [[16, 5, 2, 2, 6], [0.25, 5, 2, 2, 6]], rtol=1e-8)


def test_start_passes_between_equal_variables_and_discrete_ones_give_way():
    sol = run(
        """model Part Real x(start = 1), y(start = 2); equation der(x) = 0; der(y) = 0; end Part;
        Part p; Real a(start = 5) = -b, b = p.x, c = p.y, n(start = 1);
        initial equation n = 3 * c;
        equation when time > 2 then n = 0; end when;""",
    )
    close(sol.y[:, 0], [-5, 2, 6])


@pytest.mark.parametrize(("count", "dtype"), [(30, "float32"), (120, "float64")])
def test_a_long_linear_loop_loses_no_digits(count, dtype):
    sol = model(
        f"""parameter Integer n = {count}; Real p[n];
        equation
          p[1] = 1; p[n] = 1;
          for i in 2:n - 1 loop p[i - 1] + p[i + 1] = 3 * p[i]; end for;""",
        dtype=dtype,
        t_eval=[1],
    ).solve()
    rate, middle = np.arccosh(1.5), (count - 1) / 2
    exact = np.cosh(rate * (np.arange(count) - middle)) / np.cosh(rate * middle)
    close(sol["p"][:, 0], exact, atol=1e-6)


def test_a_short_window_of_time_is_not_missed():
    text = "Real x; equation when time > 0.5003 and time < 0.5008 then x = 1; end when;"
    assert run(text, t_eval=[1])["x"] == 1


BALL = """
  parameter Real e = 0.5, drop = 5; Real h(start = drop), v; Integer hits; Boolean low = h < 0;
equation
  der(h) = v; der(v) = -10;
  when low then reinit(v, -e * pre(v)); hits = pre(hits) + 1; end when;
  when hits >= 3 then terminate("enough"); end when;
"""


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_ball_counts_its_bounces_and_ends_the_run(device):
    sol = model(BALL, t_span=(0, 9), device=device).solve(sweep={"e": [0.5, 0.8]})
    assert list(sol.status) == [1, 1]
    close(sol.t_final, [2.5, 3.88], atol=1e-4)
    close(sol.t_events[0], [[1, 2, 2.5], [1, 2.6, 3.88]], atol=1e-4)


def test_an_event_of_the_users_leaves_the_models_own():
    sol = model(BALL, t_span=(0, 9), device="cpu").solve(events=lambda t, y: y[0] - 1.2)
    close(sol.t_events[-1], [0.76**0.5, 1.4, 1.6], atol=1e-4)


def test_a_condition_that_starts_on_its_limit():
    text = """Real x, n, m;
    equation
      der(x) = 1;
      when x > 0 then n = 1; end when;
      when x >= 0 then m = 1; end when;"""
    close(run(text, t_eval=[1]).y[1:, 0], [1, 0])


def test_equations_of_one_moment_are_simultaneous_and_elsewhen_yields():
    sol = run(
        """Real a(start = 1), b(start = 2), c, d, twice = 2 * a;
        equation
          when time > 0.5 then c = twice + pre(twice); a = pre(b); end when;
          when time > 0.5 then b = pre(a); end when;
          when a > 1.5 then d = 1; elsewhen b < 1.5 then d = 2; end when;""",
        t_eval=[0.4, 0.6],
    )
    close(sol.y.T, [[1, 2, 0, 0], [2, 1, 6, 1]])


def test_an_elsewhen_yields_to_a_crossing_of_the_same_moment():
    text = """Real x, a, b, c, d, other;
    equation
      der(x) = 1;
      when x > 0.2 then other = pre(other) + 1; end when;
      when x > 0.2 and time < 1 then a = 1; elsewhen x > 0.2 then a = 2; end when;
      when time > 0.9 then b = pre(b) + 1; elsewhen x > 0.9 then b = 2; end when;
      when sample(0.5, 1) then c = 1; elsewhen time > 0.5 then c = 2; end when;
      when x > 0.7 then d = 1; elsewhen x > 0.7001 then d = 2; end when;"""
    sol = model(text, t_eval=[1], dt=0.1, device="cpu").solve()
    assert [sol[name][0] for name in ("a", "b", "c", "d", "other")] == [1, 1, 1, 2, 1]


def test_a_when_at_the_end_of_a_step_fires_once_in_float32():
    text = """Real x, n;
    equation
      der(x) = 1;
      when time > 0.9 then n = pre(n) + 1; elsewhen x > 0.9 then n = 10; end when;"""
    assert model(text, t_eval=[1], dt=0.1, device="gpu").solve()["n"] == 1


SAMPLED = """
  parameter Real period = 0.1; Real x(start = 1), u, slow;
equation
  der(x) = u;
  when sample(0, period) then u = -2 * x; end when;
  when sample(0.3, 0.3) then slow = u; end when;
"""


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_samples(device):
    sol = model(SAMPLED, device=device, t_eval=[0, 0.35, 0.95]).solve()
    close(sol["u"], -2 * 0.8 ** np.array([0, 3, 9]), rtol=1e-5)
    close(sol["slow"], [0, *sol["u"][1:]], rtol=1e-6)


def test_pieces_miss_no_tick_and_no_new_input():
    flight = model(SAMPLED, dt=0.05).start()
    for _ in range(30):
        flight.advance(0.1)
    close(flight.y[0], 0.8**30, rtol=1e-6)
    with pytest.raises(ValueError, match="cannot change during a run"):
        flight.advance(0.1, {"period": 0.05})
    button = "input Real key; Integer n; equation when key > 0 then n = pre(n) + 1; end when;"
    flight = model(button, dt=0.5).start()
    counts = [flight.advance(1, {"key": key})["n"][-1] for key in (0, 1, 1, 0, 1)]
    assert counts == [0, 1, 1, 1, 2]


def test_a_failed_assert_ends_the_run():
    with pytest.warns(RuntimeWarning, match="assert of line 2"):
        sol = model('Real x; equation der(x) = 1;\nassert(x < 0.5, "full");', device="cpu").solve()
    close([sol.status, sol.t_final], [-1, 0.5], atol=1e-3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("Real x; equation\n der(x) = 1 +;", "syntax error"),
        ("Real x; equation\n der(x) = 1 ? 2;", "syntax error"),
        ("Real x; equation\n der(x) = y;", "y is not declared"),
        ("Real x; equation\n der(x) = __import__(1);", "the function __import__"),
        ("Real x; equation\n der(x) = delay(x, 1);", "the function delay"),
        ("Real x; equation\n der(2 * x) = 1;", "`der` of anything but"),
        ("Real x; equation\n der(x) = pre(x);", "`pre` outside"),
        ("Real x; equation\n reinit(x, 1); der(x) = 1;", "`reinit` outside"),
        ("Real x; equation der(x) = 1;\n x = time;", "index above 1"),
        ("Real x,\n y; equation der(x) = y;", "no equation is left to give y"),
        ("Real x[2]; equation\n for i in 1:2 loop x[i] = x[i - 1]; end for;", "index 0"),
        ("Real x[2]; equation\n x = {1, 2, 3};", r"sizes \[2\] and \[3\]"),
        ("Real x[2], y; equation x = {1, 2};\n y = x[integer(time)];", "depends on time"),
        ("Real x; equation\n if time > 1 then x = 1; end if;", "numbers of equations"),
        ("Real x; equation\n when time == 1 then x = 1; end when;", "would miss"),
        ("Real x; equation\n when initial() then x = 1; end when;", "function initial"),
        ("Real x; equation when time > 1 then\n x = x + 1; end when;", "use pre"),
        ("Real x;\n algorithm x := 1;", "algorithm section"),
        ("\n Real x(strat = 1) = 1;", "no attribute strat"),
        ("\n parameter Real p;", "p has no value"),
        ("\n parameter Real p = q, q = p;", "depends on itself"),
        ("\n parameter Real p(fixed = false);", "fixed = false"),
        ("\n outer Real x;", "`outer`"),
        ("\n Real x if true;", "conditional"),
        ("\n M again;", "contains itself"),
        ("\n Real x[100000, 100000];", "more than"),
        ("\n Modelica.Blocks.Sources.Step s;", "Step is unknown"),
        ("model A Real x = 1; end A;\n A a(y = 2);", "no y to modify"),
        ("Real x(fixed = true); initial equation\n x = 2; equation der(x) = 1;", "no first state"),
        ("Real x; end M;\n der(x) = 1; model N", "class should begin|syntax error"),
    ],
)
def test_refusals_quote_their_line(body, message):
    with pytest.raises(ValueError, match=message) as caught:
        model(body)
    assert ("line 1" if "again" in body else "line 2") in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_file_as_windows_saves_it_and_the_choice_of_its_model(tmp_path, encoding):
    text = f'within Lab; // 20 °C\n{CIRCUITS} model Top "é"\n{DECAY} end Top; // no newline'
    path = tmp_path / "Top.mo"
    path.write_text(text, encoding, newline="\r\n")
    close(sim.from_modelica(path, device="cpu").solve()["x"][-1], 1.5, rtol=1e-4)
    with pytest.raises(ValueError, match="name=; the text has A, B"):
        sim.from_modelica("model A end A; model B end B;")


def test_a_missing_parser_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymoca", None)
    with pytest.raises(ModuleNotFoundError, match=r"tablab\[modelica\]"):
        model("")


@pytest.mark.browser
def test_the_kernel_fetches_the_parser_and_has_sliders_and_live_runs(tmp_path):
    with mirrored_kernel(tmp_path, modelica_wheels()) as kernel:
        (tmp_path / "folder" / "decay.mo").write_text(f"model Decay {DECAY} end Decay;")
        start, device, x = kernel.value("""
            from tablab import sim
            controls = sim.interact(
                sim.from_modelica("decay.mo"), sliders={"rate": (0, 2), "amount": (0, 9)}
            )
            controls.sliders["amount"].value = 8
            sol = controls.solution
            controls.sliders["rate"].value, sol.details.device, sol["x"][-1].item()
        """)
        feed, t = kernel.value("""
            flight = sim.live(sim.from_modelica("decay.mo", dt=0.25), keys={"w": {"feed": 2}})
            for held in ([], ["w"], []):
                flight.step(1, held)
            shown = flight.solution
            (shown["der(x)"] + shown["loss"]).tolist(), shown.t.tolist()
        """)
    close(feed, [2 * (2.25 < time <= 3.25) for time in t], atol=1e-9)
    assert device == "gpu"
    close([start, x], [np.log(2), 4], rtol=1e-4)


def test_a_small_start_sets_the_tolerance():
    run = model("Real q(start = 1e-9), v(start = 5); equation der(q) = -5 * q; der(v) = 0;").solve()
    assert run["q"][-1] == pytest.approx(1e-9 * np.exp(-5), rel=1e-3, abs=0)
