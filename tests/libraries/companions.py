"""Short programs for the libraries that notebooks use beside PyTorch. Each yields named arrays.

The same file runs on real PyTorch and in the browser.
"""

import io

import numpy as np

import torch
from torch import nn


def weights_of(model):
    return torch.cat([each.detach().flatten() for each in model.parameters()])


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def with_pandas(device):
    import pandas as pd

    rows = "".join(
        f"2024-0{1 + n % 3}-1{n % 7},{'abc'[n % 3]},{n * n % 11 or ''}\n" for n in range(30)
    )
    frame = pd.read_csv(io.StringIO("day,kind,size\n" + rows), parse_dates=["day"])
    frame["size"] = frame["size"].fillna(frame.groupby("kind")["size"].transform("median"))
    yield "monthly", frame.set_index("day")["size"].resample("MS").mean().to_numpy()
    inputs = torch.tensor(pd.get_dummies(frame["kind"]).to_numpy("float32"), device=device)
    targets = torch.tensor(frame["size"].values, dtype=torch.float32, device=device)
    fitted = torch.linalg.solve(inputs.T @ inputs, inputs.T @ targets)
    frame["fitted"] = (inputs @ fitted).cpu()
    yield "sample", frame.sample(5, random_state=0).describe()[["size", "fitted"]].to_numpy()


def with_gymnasium(device):
    import gymnasium

    policy = nn.Linear(4, 2).to(device)
    world = gymnasium.make("CartPole-v1", max_episode_steps=12)
    state, _ = world.reset(seed=1)
    scores, is_over = [], False
    while not is_over:
        choice = torch.distributions.Categorical(
            logits=policy(torch.tensor(state).to(device)).cpu()
        )
        action = choice.sample()
        scores.append(choice.log_prob(action))
        state, _, has_fallen, is_late, _ = world.step(action.item())
        is_over = has_fallen or is_late
    descend(torch.optim.SGD(policy.parameters(), 0.1), -torch.stack(scores).sum())
    yield "state", state
    yield "policy", weights_of(policy)
    lakes = gymnasium.make_vec("FrozenLake-v1", 3, vectorization_mode="sync")
    lakes.reset(seed=2)
    lakes.action_space.seed(3)
    yield "squares", [lakes.step(lakes.action_space.sample())[0] for _ in range(6)]


def with_torch_geometric(device):
    from torch_geometric import nn as layers
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader

    graphs = [Data(torch.randn(n, 3), torch.randint(n, (2, 2 * n))) for n in (4, 6, 5)]
    batch = next(iter(DataLoader(graphs, 3, shuffle=True))).to(device)
    convolutions = nn.ModuleList(
        [
            layers.GCNConv(3, 4),
            layers.GATConv(4, 2, heads=2),
            layers.SAGEConv(4, 4, aggr="max"),
            layers.GINConv(nn.Linear(4, 2)),
        ]
    ).to(device)
    features = batch.x
    for convolution in convolutions:
        features = convolution(features, batch.edge_index).tanh()
    pooled = layers.global_mean_pool(features, batch.batch)
    descend(torch.optim.SGD(convolutions.parameters(), 0.5), pooled.square().sum())
    yield "pooled", pooled
    yield "weights", weights_of(convolutions)


def with_captum(device):
    from captum import attr

    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(18, 3)).to(device)
    images = torch.randn(2, 1, 5, 5).to(device).requires_grad_()
    for method in (attr.IntegratedGradients, attr.DeepLift, attr.GuidedBackprop, attr.Saliency):
        yield method.__name__, method(model).attribute(images, target=1)
    yield "GradCam", attr.LayerGradCam(model, model[0]).attribute(images, target=2)
    yield "Occlusion", attr.Occlusion(model).attribute(images, (1, 3, 3), (1, 2, 2), target=0)


def with_ignite(device):
    from ignite import engine, handlers, metrics

    model = nn.Linear(3, 3).to(device)
    pairs = torch.utils.data.TensorDataset(torch.randn(12, 3), torch.arange(12) % 3)
    batches = torch.utils.data.DataLoader(pairs, 4, shuffle=True)
    optimizer, loss = torch.optim.Adam(model.parameters(), 0.1), nn.CrossEntropyLoss()
    trainer = engine.create_supervised_trainer(model, optimizer, loss, device)
    saving = handlers.ModelCheckpoint("ignite", require_empty=False)
    trainer.add_event_handler(engine.Events.EPOCH_COMPLETED, saving, {"model": model})
    trainer.run(batches, max_epochs=2)
    wanted = {
        "accuracy": metrics.Accuracy(),
        "loss": metrics.Loss(loss),
        "recall": metrics.Recall(average=True),
        "confusion": metrics.ConfusionMatrix(3),
    }
    yield from (
        engine.create_supervised_evaluator(model, wanted, device).run(batches).metrics.items()
    )
    yield "saved", torch.load(saving.last_checkpoint)["weight"]


def with_lightning(device):
    import lightning
    from lightning.pytorch.utilities.model_summary import ModelSummary

    class Regression(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1))
            self.example_input_array = torch.zeros(3, 2)

        def forward(self, inputs):
            return self.layers(inputs)

        def training_step(self, batch):
            loss = (self(batch) - batch[:, :1]).square().mean()
            self.log("loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.1)

    model = Regression()
    trainer = lightning.Trainer(accelerator=device, max_epochs=2, logger=False)
    trainer.fit(model, torch.utils.data.DataLoader(torch.randn(8, 2), 4, shuffle=True))
    summary = ModelSummary(model, max_depth=2)
    yield "sizes", [*summary.in_sizes, *summary.out_sizes]
    yield "flops", summary.total_flops
    yield "loss", trainer.callback_metrics["loss"]
    yield "weights", weights_of(model)


def with_kornia(device):
    import kornia
    from kornia import augmentation

    pixels = torch.randint(256, (3, 9, 12), dtype=torch.uint8)
    kornia.io.write_image("picture.png", pixels)
    image = kornia.io.load_image("picture.png", device=device)[None].requires_grad_()
    yield "image", image
    steps = [augmentation.RandomHorizontalFlip(p=1), augmentation.ColorJitter(0.2, 0.2)]
    yield "augmented", augmentation.AugmentationSequential(*steps)(image.cpu())
    blurred = kornia.filters.gaussian_blur2d(image, (3, 3), (1.0, 1.0))
    turned = kornia.geometry.rotate(blurred, torch.tensor([25.0], device=device))
    yield "turned", turned
    yield "gradient", torch.autograd.grad(kornia.losses.ssim_loss(turned, image, 3), image)[0]


def results(library, device):
    torch.manual_seed(0)
    return {
        name: (value if torch.is_tensor(value) else np.asarray(value)).tolist()
        for name, value in globals()[f"with_{library}"](device)
    }
