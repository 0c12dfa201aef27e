"""Short runs of the libraries that own the training or sampling loop."""

import diffusers
import lightning
import peft
import tokenizers
import transformers

import torch


def with_trainer_and_lora(side, folder):
    transformers.set_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(folder / "real" / "LlamaForCausalLM")
    adapters = peft.LoraConfig(task_type="CAUSAL_LM", r=2, lora_dropout=0.1)
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(3, 50, (8, 5)).tolist()]
    settings = transformers.TrainingArguments(
        folder / side / "trainer",
        use_cpu=True,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        learning_rate=0.01,
        eval_strategy="epoch",
        save_strategy="epoch",
    )
    trainer = transformers.Trainer(peft.get_peft_model(base, adapters), settings, None, rows, rows)
    yield "loss", torch.tensor(trainer.train().training_loss)
    trainer.train(resume_from_checkpoint=str(folder / side / "trainer" / "checkpoint-2"))
    yield "merged", trainer.model.merge_and_unload().eval()(torch.arange(5)[None]).logits


def with_pipeline(side, folder):
    words = tokenizers.models.WordLevel({str(number): number for number in range(50)}, "0")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    model = str(folder / "real" / "LlamaForCausalLM")
    yield (
        "features",
        torch.tensor(transformers.pipeline("feature-extraction", model, tokenizer=tokenizer)("7")),
    )


def with_diffusers(side, folder):
    torch.manual_seed(0)
    blocks = {"down_block_types": ["AttnDownBlock2D"], "up_block_types": ["UpBlock2D"]}
    network = diffusers.UNet2DModel(4, block_out_channels=[8], norm_num_groups=4, **blocks)
    diffusers.DDPMPipeline(network, diffusers.DDPMScheduler(20)).save_pretrained(folder / side)
    pipeline = diffusers.DDPMPipeline.from_pretrained(folder / side)
    yield "image", torch.from_numpy(pipeline(num_inference_steps=3, output_type="np").images)


class Regression(lightning.LightningModule):
    def __init__(self, width):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(width, 1)

    def training_step(self, batch):
        return (self.layer(batch[0]) - batch[1]).square().mean()

    def validation_step(self, batch):
        self.log("error", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.1)


def with_lightning(side, folder):
    lightning.seed_everything(0)
    pairs = torch.utils.data.TensorDataset(torch.randn(16, 2), torch.randn(16, 1))
    batches = torch.utils.data.DataLoader(pairs, 4, shuffle=True)
    trainer = lightning.Trainer(max_epochs=2, default_root_dir=folder / side)
    assert (trainer.strategy.root_device.type != "cpu") == (side == "ours")
    trainer.fit(Regression(2), batches, batches)
    yield "error", trainer.callback_metrics["error"]
    saved = Regression.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    yield "weight", saved.layer.weight


def results(side, folder):
    for program in (with_trainer_and_lora, with_pipeline, with_diffusers, with_lightning):
        for label, tensor in program(side, folder):
            yield f"{program.__name__} {label}", tensor
