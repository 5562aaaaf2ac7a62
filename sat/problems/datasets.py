"""The published datasets that `dataset =` names, and where their publishers keep them."""

from dataclasses import dataclass
from typing import Literal

from sat.problems.problem import GraderName

HUB_PREFIX = "hf:"
BBEH_SUBTASKS = (
    "boardgame_qa",
    "boolean_expressions",
    "buggy_tables",
    "causal_understanding",
    "disambiguation_qa",
    "dyck_languages",
    "geometric_shapes",
    "hyperbaton",
    "linguini",
    "movie_recommendation",
    "multistep_arithmetic",
    "nycc",
    "object_counting",
    "object_properties",
    "sarc_triples",
    "shuffled_objects",
    "spatial_reasoning",
    "sportqa",
    "temporal_sequence",
    "time_arithmetic",
    "web_of_lies",
    "word_sorting",
    "zebra_puzzles",
)


@dataclass(frozen=True, slots=True)
class Dataset:
    repository: str
    file: str
    grader: GraderName
    host: Literal["huggingface", "github"] = "huggingface"
    revision: str = "main"
    only: tuple[str, str] | None = None
    """A column, and the value that a row must have in it."""


_TRAIN = "data/train-00000-of-00001.parquet"

DATASETS = {
    "aime24": Dataset("HuggingFaceH4/aime_2024", _TRAIN, "math"),
    "aime25": Dataset("MathArena/aime_2025", _TRAIN, "math"),
    "aime26": Dataset("MathArena/aime_2026", _TRAIN, "math"),
    "hmmt26": Dataset("MathArena/hmmt_feb_2026", _TRAIN, "matharena"),
    # The copy on Hugging Face lacks the column that says which problems are physics.
    "theoremqa_physics": Dataset(
        "TIGER-AI-Lab/TheoremQA",
        "theoremqa_test.json",
        "theoremqa",
        host="github",
        only=("field", "Physics"),
    ),
    "gpqa_diamond": Dataset("Idavidrein/gpqa", "gpqa_diamond.csv", "choice"),
    "mmlu_pro": Dataset("TIGER-Lab/MMLU-Pro", "data/test-00000-of-00001.parquet", "choice"),
    "bbeh": Dataset(
        "google-deepmind/bbeh",
        "bbeh/benchmark_tasks/bbeh_{subtask}/task.json",
        "bbeh",
        host="github",
        revision="80d12ca916b7158f22293fcf3144f4d3d854d4be",
    ),
    "gsm8k": Dataset("openai/gsm8k", "main/test-00000-of-00001.parquet", "math"),
}


def subtask_key(name: str) -> str:
    """BBEH calls one subtask `bbeh_web_of_lies` on GitHub and `web of lies` on Hugging Face."""
    return "_".join(name.lower().replace("_", " ").split()).removeprefix("bbeh_")
