"""What a yearly forest is grown on, and how."""

from dataclasses import dataclass, replace

from erclab.primitives.errors import InputError, require_between

MIN_TREES, MAX_TREES = 50, 5000


@dataclass(frozen=True)
class ForestDesign:
    """A forest of price on earnings and some proxies. The defaults are those of the headline ERC.

    Attributes
    ----------
    proxies
        The sample's variables that are held constant while earnings move.
    leaf
        The fewest firms in a leaf.
    input_share
        The share of the inputs that each split tries.
    row_share
        The size of each tree's bootstrap sample, as a share of the firms.
    corrected
        Use out-of-bag curves, correct their slope for the forest's bias, and give an interval.
    """

    proxies: tuple[str, ...] = ("bvps", "size", "growth", "sic")
    trees: int = 500
    leaf: int = 5
    input_share: float = 1.0
    row_share: float = 0.5
    corrected: bool = True

    def __post_init__(self) -> None:
        require_between("trees", self.trees, MIN_TREES, MAX_TREES)
        if self.leaf < 1:
            raise InputError(f"leaf is {self.leaf}. Give 1 or more.")
        if not (0 < self.input_share <= 1 and 0 < self.row_share <= 1):
            raise InputError("Set input_share and row_share above 0, and to 1 at most.")
        for name in self.proxies:
            if name in ("price", "earnings", "eps") or list(self.proxies).count(name) > 1:
                raise InputError(
                    f"The regression has {name!r} already. Take it out of the proxies."
                )

    def lighter(self) -> ForestDesign:
        """With half the trees, for the forests that only check the main one."""
        return replace(self, trees=max(self.trees // 2, MIN_TREES))


DEFAULT_DESIGN = ForestDesign()
# Equation (14), with the settings of R's randomForest, since the paper gives none.
PAPER_DESIGN = ForestDesign(
    ("pb", "log_mv", "growth", "sic"), input_share=1 / 3, row_share=1.0, corrected=False
)
