"""The steps that `models.py` times. The models come from configurations, with random weights: nothing is downloaded."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Scale:
    device: str
    is_tiny: bool
    layers: int | None
    """Of each transformer, in place of its own number."""
    inputs_to: str | None = None
    """Where inputs move, once they have been drawn on `device`."""

    def pick(self, full: Any, tiny: Any) -> Any:
        return tiny if self.is_tiny else full

    def depth(self, own: int) -> int:
        return self.layers or self.pick(own, 1)

    def tokens(self, vocabulary: int, *shape: int) -> Tensor:
        return torch.randint(vocabulary, shape, device=self.device).to(self.inputs_to)

    def images(self, batch: int, side: int) -> Tensor:
        shape = self.pick((batch, 3, side, side), (4, 3, 32, 32))
        return torch.randn(shape, device=self.device).bfloat16().to(self.inputs_to)


@dataclass(frozen=True)
class Step:
    model: Any
    run: Callable[[Any, torch.dtype, int], Tensor]
    """Takes the model, its type and the number of earlier steps. Gives the loss, or else the output."""
    is_training: bool = True
    has_dropout: bool = False


def library(name: str) -> Any:
    return importlib.import_module(name)


def llama_model(scale: Scale) -> Any:
    transformers = library("transformers")
    config = transformers.LlamaConfig(
        vocab_size=scale.pick(32000, 96),
        hidden_size=scale.pick(2048, 32),
        intermediate_size=scale.pick(5632, 64),
        num_hidden_layers=scale.depth(4),
        num_attention_heads=scale.pick(16, 2),
        num_key_value_heads=scale.pick(4, 1),
    )
    return transformers.LlamaForCausalLM(config)


def llama(scale: Scale) -> Step:
    model = llama_model(scale)
    tokens = scale.tokens(model.config.vocab_size, *scale.pick((4, 1024), (2, 16)))
    return Step(model, lambda model, *_: model(tokens, labels=tokens, use_cache=False).loss)


def new_lengths(scale: Scale) -> Step:
    """Every step has a length that no earlier one had."""
    model, shortest = llama_model(scale), scale.pick(500, 5)
    tokens = scale.tokens(model.config.vocab_size, 4, 2048)

    def run(model: Any, _: torch.dtype, turn: int) -> Tensor:
        return model(tokens[:, : shortest + 3 * turn].clone(), use_cache=False).logits

    return Step(model, run, is_training=False)


def generation(scale: Scale) -> Step:
    """A prompt, then a token at a time. The tokens are fixed, so that a near tie does not part the backends' texts."""
    model, (prompt, more) = llama_model(scale), scale.pick((128, 32), (6, 4))
    tokens = scale.tokens(model.config.vocab_size, 1, prompt + more)
    pieces = [piece.clone() for piece in tokens.split([prompt] + [1] * more, dim=1)]

    def run(model: Any, *_: Any) -> Tensor:
        cache = library("transformers").DynamicCache()
        return torch.stack([model(piece, past_key_values=cache, use_cache=True).logits[:, -1] for piece in pieces])

    return Step(model, run, is_training=False)


def bert(scale: Scale) -> Step:
    transformers = library("transformers")
    sizes = scale.pick({}, {"vocab_size": 90, "hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64})
    model = transformers.BertForMaskedLM(transformers.BertConfig(num_hidden_layers=scale.depth(12), **sizes))
    tokens = scale.tokens(model.config.vocab_size, *scale.pick((32, 512), (2, 16)))
    return Step(model, lambda model, *_: model(tokens, labels=tokens).loss, has_dropout=True)


def t5(scale: Scale) -> Step:
    transformers = library("transformers")
    sizes = scale.pick({}, {"vocab_size": 96, "d_model": 32, "d_kv": 16, "num_heads": 2, "d_ff": 64})
    config = transformers.T5Config(num_layers=scale.depth(6), dropout_rate=0.0, decoder_start_token_id=0, **sizes)
    source, target = (scale.tokens(config.vocab_size, *scale.pick((32, length), (2, 12))) for length in (512, 128))
    model = transformers.T5ForConditionalGeneration(config)
    return Step(model, lambda model, *_: model(source, labels=target, use_cache=False).loss)


def classifier(
    name: str, scale: Scale, is_training: bool = True, layout: Any = torch.channels_last, **settings: Any
) -> Step:
    model = library("timm").create_model(name, **settings).to(memory_format=layout)
    images = scale.images(64, 224).contiguous(memory_format=layout)
    labels = scale.tokens(model.num_classes, len(images))

    def run(model: Any, dtype: torch.dtype, _: int) -> Tensor:
        logits = model(images.to(dtype))
        return F.cross_entropy(logits.float(), labels) if is_training else logits

    return Step(model, run, is_training)


def vit(scale: Scale) -> Step:
    sizes = scale.pick({}, {"img_size": 32, "embed_dim": 48, "num_heads": 3})
    return classifier("vit_base_patch16_224", scale, layout=torch.contiguous_format, depth=scale.depth(12), **sizes)


def resnet(scale: Scale) -> Step:
    return classifier("resnet50", scale, **scale.pick({}, {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16)}))


def convnext(scale: Scale) -> Step:
    sizes = scale.pick({}, {"depths": (1, 1, 1, 1), "dims": (8, 16, 16, 32)})
    return classifier("convnext_tiny", scale, is_training=False, layout=torch.contiguous_format, **sizes)


def mobilenet(scale: Scale) -> Step:
    return classifier(scale.pick("mobilenetv2_100", "mobilenetv2_035"), scale)


class UNet(nn.Module):
    """One level, around the narrower ones. Neither library has a U-Net."""

    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        width, *deeper = widths
        self.before = self.block(channels, width)
        self.inner = None
        if deeper:
            up = nn.ConvTranspose2d(deeper[0], width, 2, stride=2)
            self.inner = nn.Sequential(nn.MaxPool2d(2), UNet(width, deeper), up)
            self.after = self.block(2 * width, width)

    @staticmethod
    def block(channels: int, width: int) -> nn.Module:
        def layer(channels: int) -> list[nn.Module]:
            return [nn.Conv2d(channels, width, 3, padding=1), nn.GroupNorm(4, width), nn.SiLU()]

        return nn.Sequential(*layer(channels), *layer(width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        return x if self.inner is None else self.after(torch.cat([x, self.inner(x)], dim=1))


def unet(scale: Scale) -> Step:
    widths = scale.pick([64, 128, 256, 512], [8, 16])
    model = nn.Sequential(UNet(3, widths), nn.Conv2d(widths[0], 3, 1))
    images, wanted = scale.images(16, 128), scale.images(16, 128).float()
    return Step(model, lambda model, dtype, _: F.mse_loss(model(images.to(dtype)).float(), wanted))


STEPS: dict[str, Callable[[Scale], Step]] = {
    each.__name__.replace("_", "-"): each
    for each in (llama, bert, vit, resnet, convnext, t5, mobilenet, unet, generation, new_lengths)
}


def make(name: str, scale: Scale) -> Step:
    """The same weights and inputs in every process, in `bf16`."""
    torch.manual_seed(0)
    with torch.device(scale.device):
        step = STEPS[name](scale)
    for parameter in step.model.parameters():
        # A branch whose scale starts at zero would hide its errors, and leave its gradients zero.
        if parameter.abs().max() < 1e-4:
            nn.init.normal_(parameter, std=0.1)
    step.model.bfloat16().train(step.is_training)
    return step
