"""A frozen pretrained image model, whose features are cached, and what MDD trains on them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mdat.encoder.encode import loading_encoder
from mdat.encoder.feature_cache import cached_features, fingerprint
from mdat.errors import UserError
from mdat.office.images import Images

BATCH = {"cpu": 4, "cuda": 64, "mps": 64}  # a CPU is fastest while a batch fits its cache


class ImageModel(nn.Module):
    """The slides' psi is `bottleneck`, and f is `classifier`."""

    kind = "images"

    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.config: dict = dict(inputs=inputs, width=width, classes=classes, dropout=dropout)
        self.bottleneck = nn.Sequential(
            nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout)
        )
        self.classifier = self.auxiliary()

    def auxiliary(self) -> nn.Module:
        """A new head, for f or f'."""
        width, classes, dropout = (self.config[key] for key in ("width", "classes", "dropout"))
        return nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, classes)
        )

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """(images, classes) probabilities. Leaves the model in evaluation mode."""
        self.eval()
        return self.classifier(self.bottleneck(features)).softmax(1)


class ImageEncoder:
    """A transformers vision model, by hub name or folder. No code from the model is run."""

    def __init__(self, name: str, device: torch.device) -> None:
        with loading_encoder(name):
            import PIL  # noqa: F401
            from transformers import AutoImageProcessor, AutoModel
            from transformers.utils.logging import set_verbosity_error

            set_verbosity_error()  # a checkpoint's classifier is not used, and that is no news
            self.processor = AutoImageProcessor.from_pretrained(name, backend="pil")
            model, loaded = AutoModel.from_pretrained(name, output_loading_info=True)
            if model.main_input_name != "pixel_values":
                raise ValueError("it is not a plain vision model, such as a ResNet or a ViT")
        self.model = model.float().eval().to(device, memory_format=torch.channels_last)
        self.device = device
        # Some checkpoints have no pooling layer's weights, and get random ones.
        self.pooled = not any("pooler" in key for key in loaded["missing_keys"])
        if not self.pooled:
            self.model.pooler = None
        self.fingerprint = fingerprint(self.model, self.processor.to_json_string())

    def encode_cached(self, images: Images) -> Tensor:
        """(images, dimension). A file is known by its content, so it may be moved or renamed."""
        files = dict(zip(images.hashes, images.paths, strict=True))
        return torch.as_tensor(cached_features(self.fingerprint, images.hashes, files, self.encode))

    @torch.no_grad()
    def encode(self, paths: list[Path]) -> Tensor:
        parts, size = [], BATCH[self.device.type]
        for start in range(0, len(paths), size):
            pictures = [open_image(path) for path in paths[start : start + size]]
            pixels = self.processor(pictures, return_tensors="pt")["pixel_values"]
            output = self.model(pixels.to(self.device, memory_format=torch.channels_last))
            features = output.pooler_output if self.pooled else output.last_hidden_state[:, 0]
            parts.append(features.flatten(1).cpu())
        return torch.cat(parts)


def open_image(path: Path) -> Any:
    """As a viewer shows it: upright, in 8-bit RGB, and white where it is transparent."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # converting would clip it to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "format unknown" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(
            f"cannot read the image {path} ({cause}): remove it, or save it as JPEG or PNG"
        ) from None
