"""Encoding words at every layer, against sentence-transformers at the last layer only.

For a short run in CPU seconds: python -m benchmarks.encoding 2000 google-bert/bert-base-cased
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from wordfreq import top_n_list

from benchmarks.timing import Timing, print_table_row
from morphdb.models.discovery import find_models
from morphdb.models.encoder import BASELINE_OUTPUT
from morphdb.models.encoders.registry import open_encoder
from morphdb.models.huggingface.checkpoint import Checkpoint
from morphdb.models.source import ReadOptions
from morphdb.progress import Progress

MODELS = [
    "google-bert/bert-base-cased",
    "openai-community/gpt2",
    "sentence-transformers/all-MiniLM-L6-v2",
]
WORD_COUNT = 20_000
BASELINE_BATCH_SIZES = (32, 256)  # sentence-transformers' default, and a faster one for words


def run_benchmarks(directory: Path) -> Iterator[Timing]:
    for model in MODELS:
        yield from time_encoders(model, WORD_COUNT, time.perf_counter)


def time_encoders(model: str, word_count: int, clock: Callable[[], float]) -> Iterator[Timing]:
    """Time both libraries in float32, after loading the model and one warm-up call."""
    words = top_n_list("en", WORD_COUNT)[:: max(1, WORD_COUNT // word_count)]

    def time_encoding(encode: Callable[[list[str]], object]) -> float:
        encode(words[:10])
        start = clock()
        encode(words)
        return clock() - start

    *layer_sources, _ = find_models(f"hf:{model}", layers="all").values()
    reader = layer_sources[0].open(ReadOptions(), Progress())
    deque(reader.iter_batches(), maxlen=0)  # the metadata is final only after the last batch
    encoder = open_encoder(reader.metadata.encoder)

    def time_outputs(outputs: Sequence[str]) -> float:
        return time_encoding(
            lambda batch: deque(encoder.encode_words(batch, outputs, Progress()), 0)
        )

    layers = [str(layer) for layer in range(len(layer_sources))]
    seconds = time_outputs(layers)
    note = f"{time_outputs([*layers, BASELINE_OUTPUT]):.1f} s with the untrained baseline"

    checkpoint_directory = Checkpoint.from_source(f"hf:{model}").fetch_all_files()
    baseline = SentenceTransformer(str(checkpoint_directory), model_kwargs={"dtype": torch.float32})
    baseline.tokenizer.pad_token = baseline.tokenizer.pad_token or baseline.tokenizer.eos_token
    for batch_size in BASELINE_BATCH_SIZES:
        yield Timing(
            f"Encode {len(words):,} words at {len(layers)} layers of {model.partition('/')[2]}",
            seconds,
            f"sentence-transformers, last layer, batches of {batch_size}",
            time_encoding(partial(baseline.encode, batch_size=batch_size)),
            note,
        )


if __name__ == "__main__":
    for model in sys.argv[2:] or MODELS:
        for timing in time_encoders(model, int(sys.argv[1]), time.process_time):
            print_table_row(*timing.format_cells())
