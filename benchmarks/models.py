"""The models that figures are given for."""

from typing import Any

import explorer

DOWNLOADS = {"minilm": "Xenova/all-MiniLM-L6-v2"}


def download(name: str, file: str = "onnx/model.onnx") -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(DOWNLOADS[name], file)


def load(name: str) -> Any:
    """A name is `decoder` and a number of layers, `minilm`, `resnet18` or `resnet50`."""
    if name.startswith("decoder"):
        import tvm

        from explorer.examples.decoder import decoder

        # As from its file, and so with no origins.
        return tvm.ir.load_json(tvm.ir.save_json(decoder(int(name.removeprefix("decoder")))))
    if name.startswith("resnet"):
        from benchmarks.resnet import resnet

        return resnet(int(name.removeprefix("resnet")))
    return explorer.load(download(name))
