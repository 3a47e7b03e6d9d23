"""The peak memory of `ingest --layers` on a random bfloat16 Llama checkpoint.

python -m benchmarks.layer_memory [DIRECTORY], which keeps the checkpoint for the next run.
"""

import os
import string
import subprocess
import sys
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

SETTINGS = {
    "vocab_size": 1000,  # so that nearly the whole file is layers, which are all read
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
WORDS = ["go", "goes", "do", "does", "ox", "oxes", "box", "boxes"]


def save_checkpoint(directory: Path) -> None:
    import torch
    import transformers
    from tokenizers import Tokenizer, models

    vocabulary = {token: i for i, token in enumerate(["<unk>", "<s>", *string.printable])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(directory)
    with torch.device("meta"):
        model = transformers.LlamaModel(transformers.LlamaConfig(**SETTINGS)).bfloat16()
    values = 0.02 * torch.randn(1 << 25)
    with torch.no_grad():
        for index, weights in enumerate(model.to_empty(device="cpu").parameters()):
            weights.copy_(values[index : index + weights.numel()].view_as(weights))
            weights += weights.dim() == 1  # the scale of a norm is near 1
    model.save_pretrained(directory)


def measure_peak_bytes(checkpoint: Path, directory: Path) -> int:
    """Return the largest resident size of the command, which includes the mapped file's pages."""
    (directory / "words.txt").write_text("\n".join(WORDS))
    script = (
        "import sys; from morphdb import Database; "
        "Database('study.duckdb').ingest(sys.argv[1], layers='all', language='en', "
        "vocabulary='words.txt', device='cpu')"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", script, checkpoint]
    process = subprocess.Popen(command, cwd=directory, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    with TemporaryDirectory() as name:
        checkpoint = Path(sys.argv[1] if sys.argv[1:] else f"{name}/llama").resolve()
        if not (weights := checkpoint / "model.safetensors").exists():
            # A child inherits its parent's peak size, so this process must stay small.
            process = get_context("spawn").Process(target=save_checkpoint, args=[checkpoint])
            process.start()
            process.join()
        file_size, peak = weights.stat().st_size / 1e9, measure_peak_bytes(checkpoint, Path(name))
    print(
        f"file {file_size:.2f} GB, peak {peak / 1e9:.2f} GB, bound {1.3 * file_size + 1.5:.2f} GB"
    )


if __name__ == "__main__":
    main()
