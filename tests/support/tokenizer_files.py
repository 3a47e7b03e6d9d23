"""The files of tiny tokenizers that only transformers can run."""

import io

from support.checkpoint_files import write_files, write_json_files

LETTERS = "abcdefghijklmnopqrstuvwxyz"
SENTENCES = [
    "the ox walked, and we talked",
    "walk the talk",
    "a quick brown fox jumps (lazily) v g",
]


def write_phobert_files(directory):
    merges = ["e d</w>", "e d", "w a", "wa l", "wal k</w>", "wal k"]
    tokens = ["walk", "walk@@", "ed", "ed@@", *(c + m for c in LETTERS + ",()" for m in ("", "@@"))]
    files = {"vocab.txt": tokens, "bpe.codes": merges}
    write_files(directory, {n: "".join(f"{x} 1\n" for x in v).encode() for n, v in files.items()})
    return {"tokenizer_class": "PhobertTokenizer"}


def write_japanese_bert_files(directory):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "walk", "##ed", "食べ", "##た", *",()"]
    tokens += [marker + letter for letter in LETTERS for marker in ("", "##")]
    write_files(directory, {"vocab.txt": "\n".join(tokens).encode()})
    return {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "basic"}


def write_sentencepiece_file(path):
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES * 5),
        model_writer=model,
        vocab_size=50,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=3,
    )
    path.write_bytes(model.getvalue())
    processor = SentencePieceProcessor(model_proto=model.getvalue())
    return {processor.id_to_piece(index): index for index in range(len(processor))}


def write_t5_files(directory):
    write_sentencepiece_file(directory / "spiece.model")
    return {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}


def write_deberta_files(directory):
    write_sentencepiece_file(directory / "spm.model")
    tokens = {"unk_token": "<unk>", "pad_token": "<pad>", "cls_token": "<s>", "sep_token": "</s>"}
    return {"tokenizer_class": "DebertaV2Tokenizer"} | tokens


def write_m2m100_files(directory):
    write_json_files(
        directory, vocab=write_sentencepiece_file(directory / "sentencepiece.bpe.model")
    )
    return {"tokenizer_class": "M2M100Tokenizer"}


TOKENIZER_WRITERS = {
    "phobert": write_phobert_files,
    "japanese-bert": write_japanese_bert_files,
    "byt5": lambda directory: {"tokenizer_class": "ByT5Tokenizer", "extra_ids": 0},
    "canine": lambda directory: {"tokenizer_class": "CanineTokenizer"},
    "spiece.model": write_t5_files,
    "spm.model": write_deberta_files,
    "m2m100": write_m2m100_files,
}


def write_tokenizer_files(directory, kind):
    return write_json_files(directory, tokenizer_config=TOKENIZER_WRITERS[kind](directory))
