"""What test_browsers.py runs in Firefox. Real PyTorch and SciPy give the right values."""

import json

import numpy as np

DAMPINGS = [0.0, 0.3, 1.0]


def pendulum(t, y, damping):
    return [y[1], -np.sin(y[0]) - damping * y[1]]


def tensor_results(torch, device):
    functional, random = torch.nn.functional, np.random.default_rng(0)

    def normal(*shape):
        return torch.from_numpy(random.standard_normal(shape, dtype=np.float32)).to(device)

    x, image, kernel = normal(33, 70), normal(2, 3, 9, 9), normal(4, 3, 3, 3)
    labels = torch.arange(33, device=device) % 5
    results = {
        "elementwise": torch.tanh(x * 30) + functional.gelu(x) - x.abs().log1p(),
        "reduction": x.t().var(1),
        "matmul": x @ x.t(),
        "softmax": x.softmax(1),
        "norm": functional.layer_norm(x, (70,)),
        "convolution": functional.max_pool2d(functional.conv2d(image, kernel, padding=1), 2),
        "attention": functional.scaled_dot_product_attention(image, image, image, is_causal=True),
        "sort": x.sort(1).indices,
        "scan": x.cumsum(1),
        "index": x[labels, labels + 1],
        "int64": (labels + 2**40) // -3 % 1000,
    }
    weights = normal(70, 5).requires_grad_()
    optimizer, losses = torch.optim.Adam([weights], lr=0.05), []
    for _ in range(5):
        optimizer.zero_grad()
        loss = functional.cross_entropy(x @ weights, labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return {"training": losses, **{name: value.tolist() for name, value in results.items()}}


def main():
    import js

    import torch
    from tablab import gpu, sim

    def simulate(method, **options):
        sweep = {"damping": np.array(DAMPINGS)}
        solved = sim.solve(
            pendulum, (0, 2), [1, 0], method=method, sweep=sweep, device="gpu", **options
        )
        return solved.y[..., -1].tolist()

    found = {
        "browser": js.navigator.userAgent,
        "tensors": tensor_results(torch, "cuda"),
        "simulations": {"rk4": simulate("rk4", dt=0.01), "dopri5": simulate("dopri5", rtol=1e-5)},
    }
    print(
        json.dumps(
            {**found, "dispatches": gpu.stats().dispatches, "fallbacks": gpu.stats().fallbacks}
        )
    )


if __name__ == "__main__":
    main()
