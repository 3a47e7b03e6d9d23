"""The settings that apply to a whole study, and the values that options accept."""

from dataclasses import dataclass

from morphdb.errors import create_unknown_name_error, validate_integer

REQUIRED_SOLVERS = ("mean-offset", "nearest")  # the verdicts depend on their results
SOLVERS = (
    *("3cosadd", "3cosmul", "3cosadd-reverse", *REQUIRED_SOLVERS),
    *("lrcos", "linear-map", "lr-map"),
)
RULES = ("literal", "spelling", "discover", "none")
POOLINGS = ("last", "mean", "first")
METRICS = ("probe", "analogy")
CHART_KINDS = (
    *("distributions", "leaderboard", "layers", "ranks", "accuracy", "verdicts"),
    *("agreement", "offsets", "tags", "morphosim", "training", "probe"),
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    solvers: tuple[str, ...] = ("3cosadd", *REQUIRED_SOLVERS)
    ignore_case: bool = False
    seed: int = 0
    pooling: str = POOLINGS[0]

    def __post_init__(self) -> None:
        for solver in self.solvers:
            if solver not in (*SOLVERS, "all"):
                raise create_unknown_name_error("solver", solver, SOLVERS)
        if self.pooling not in POOLINGS:
            raise create_unknown_name_error("pooling", self.pooling, POOLINGS)
        requested = SOLVERS if "all" in self.solvers else (*self.solvers, *REQUIRED_SOLVERS)
        object.__setattr__(self, "solvers", tuple(name for name in SOLVERS if name in requested))
        object.__setattr__(self, "seed", validate_integer("seed", self.seed))
