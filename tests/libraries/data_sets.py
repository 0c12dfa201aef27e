"""`datasets` feeds a training loop, and `evaluate` scores it. Both need pyarrow."""

import datasets
import evaluate

import torch


class Hits(evaluate.Metric):
    def _info(self):
        columns = dict.fromkeys(("predictions", "references"), datasets.Value("int32"))
        return evaluate.MetricInfo("", "", datasets.Features(columns))

    def _compute(self, predictions, references):
        return {"hits": sum(map(int.__eq__, predictions, references))}


def results(side, folder):
    torch.manual_seed(0)
    rows = datasets.Dataset.from_dict({"x": torch.randn(16, 3), "label": torch.arange(16) % 2})
    rows.to_parquet(folder / side / "rows.parquet")
    rows = datasets.Dataset.from_parquet(
        str(folder / side / "rows.parquet"), cache_dir=folder / side / "cache"
    )
    model, shift = torch.nn.Linear(3, 2), torch.ones(3)
    rows = rows.with_format("torch").map(
        lambda batch: {"x": batch["x"] + shift, "first": model(batch["x"]).detach()}, batched=True
    )
    yield "mapped", rows[:]["first"]
    parts = rows.train_test_split(0.25, seed=1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for batch in torch.utils.data.DataLoader(parts["train"], 4, shuffle=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch["x"]), batch["label"]).backward()
        optimizer.step()
    yield "fed", model.weight
    metric = Hits(cache_dir=str(folder / side / "metrics"))
    for batch in torch.utils.data.DataLoader(rows.to_iterable_dataset().with_format("torch"), 5):
        metric.add_batch(predictions=model(batch["x"]).argmax(1), references=batch["label"])
    yield "hits", torch.tensor(metric.compute()["hits"])
