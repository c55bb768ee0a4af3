"""The rounds of boosting: every block of labels grows a tree, and then its margins move.

On large tables a block grows two trees side by side, each on its own sample but from the same
margins. At small learning rates that is as good as one after the other, and it gives work to a
second thread. Which trees are grown never depends on the number of threads.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from skmlx._kernels.lanes import WIDTH, aligned_zeros
from skmlx._kernels.random import draw_to, random_below, random_stream
from skmlx._runtime.jit import bare_kernel
from skmlx.boosting._growing import Growth, find_sparse_ends, grow
from skmlx.boosting._loss import Cells, add_values, node_values, sketch, sum_by_node, total_loss
from skmlx.boosting._settings import Settings
from skmlx.boosting._splitting import COUNT, Search
from skmlx.boosting._table import Scratch, Table
from skmlx.boosting._trees import CHILD, Tree, find_ends, route_room

# The training loss is taken on this many rows, which is enough to draw it.
_LOSS_ROWS = 500
# After early stopping, all rows get further rounds: this factor times the share held out times
# the rounds so far.
_FINAL_ROUNDS = 2
# On a few hundred validation rows, trees grown on noise may gain this share of the loss by chance.
_CLEAR_GAIN = 0.02


class Step(NamedTuple):
    """A tree, with the values and the numbers of training rows of its leaves."""

    tree: Tree
    values: np.ndarray
    sizes: np.ndarray


@dataclass(eq=False)
class Block:
    """Labels that share their trees. The first `n_train` rows train, and the others validate."""

    columns: np.ndarray
    features: np.ndarray
    cells: Cells
    n_train: int
    n_rounds: int
    steps: list[Step] = field(default_factory=list)
    # After each round, the sums of the losses and of the weights of the cells.
    training: list[tuple[float, float]] = field(default_factory=list)
    validation: list[tuple[float, float]] = field(default_factory=list)
    # The validation rows' last margins as such, kept if they did not clearly beat the baseline.
    weak_margins: np.ndarray | None = None

    def __post_init__(self) -> None:
        self._baseline_loss, _ = total_loss(self.cells, self.n_train, len(self.cells.on))

    @property
    def is_validated(self) -> bool:
        return self.n_train < len(self.cells.on)

    def record_loss(self) -> None:
        self.training.append(total_loss(self.cells, 0, min(self.n_train, _LOSS_ROWS)))
        if self.is_validated:
            self.validation.append(total_loss(self.cells, self.n_train, len(self.cells.on)))

    def stop_if_due(self, settings: Settings) -> None:
        """End the validation once the loss stalls, and leave some rounds to learn its rows."""
        if not (self.is_validated and settings.records_loss):
            return
        n_done, n_rows = len(self.steps), len(self.cells.on)
        n_final = 0
        if settings.learns_validation_rows:
            n_final = round(_FINAL_ROUNDS * n_done * (n_rows - self.n_train) / n_rows)
        if self._has_stalled(settings) or n_done + n_final >= self.n_rounds:
            if self.validation[-1][0] > (1 - _CLEAR_GAIN) * self._baseline_loss:
                self.weak_margins = self.cells.margins[self.n_train :].copy()
            self.n_rounds = min(self.n_rounds, n_done + n_final)
            self.n_train = n_rows

    def _has_stalled(self, settings: Settings) -> bool:
        _, weight = self.validation[-1]
        if weight == 0:  # no validation row is annotated for these labels
            return len(self.steps) >= settings.fixed_iter
        if settings.patience is None or len(self.validation) <= settings.patience:
            return False
        (earlier, _), *recent = self.validation[-settings.patience - 1 :]
        return min(recent)[0] >= earlier * (1 - settings.tol)


class Workspace:
    """The memory that one thread needs to grow a tree."""

    def __init__(self, table: Table, n_rows: int, n_labels: int, settings: Settings) -> None:
        self.rows = np.zeros(n_rows, np.uint32)
        self.vectors = aligned_zeros(n_rows, WIDTH)
        self.growth = Growth.of(settings.max_leaves)
        self.histograms = aligned_zeros(settings.max_leaves, int(table.first_slot[-1]), WIDTH)
        self.search = Search.of(n_labels, settings.l2, settings.min_rows)
        self.route = route_room()
        self.scratch = Scratch.of(n_rows)


class Grower:
    """Grows trees for a block, and keeps what is needed to add the last one to its margins."""

    def __init__(self, block: Block, settings: Settings, rng: np.random.Generator) -> None:
        n_rows, width = block.cells.margins.shape
        n_nodes = 2 * settings.max_leaves - 1
        self.block, self.settings = block, settings
        self.stream = random_stream(rng)
        self.features = block.features.copy()
        self.n_features = settings.n_features(len(block.features))
        self.limits = settings.limits(len(block.columns))
        self.signs = np.zeros(width // WIDTH, np.uint16)
        self.node_of_row = np.zeros(n_rows, np.uint32)
        self.values = aligned_zeros(n_nodes, width)
        self.sums = aligned_zeros(n_nodes, 2, width)

    def step(self, table: Table, space: Workspace) -> Step:
        block, settings = self.block, self.settings
        n_rows = _draw(
            self.stream, self.signs, self.features, self.n_features,
            space.rows[: block.n_train], settings.row_share,
        )  # fmt: skip
        rows, features = space.rows[:n_rows], self.features[: self.n_features]
        sketch(block.cells, rows, len(block.columns), self.signs, space.vectors)
        n_nodes, n_rules = grow(
            table, features, rows, space.vectors, self.limits,
            space.growth, space.histograms, space.search, space.scratch,
        )  # fmt: skip
        tree = space.growth.tree(n_nodes, n_rules)
        # The rows that the splits never saw also set the values, which makes those less noisy.
        if table.is_sparse:
            find_sparse_ends(
                table, space.growth, n_nodes, space.rows, self.node_of_row, space.scratch
            )
        else:
            find_ends(
                tree.nodes, space.growth.rules, table.columns, 0, self.node_of_row, space.route
            )
        sum_by_node(block.cells, block.n_train, self.node_of_row, tree.nodes, self.sums)
        node_values(tree.nodes, self.sums, settings.l2, settings.learning_rate, self.values)
        leaves = (tree.nodes[:, CHILD] < 0).nonzero()[0]
        return Step(tree, self.values.take(leaves, axis=0), self.sums[:, 0, COUNT].take(leaves))


def boost(
    table: Table,
    blocks: list[Block],
    settings: Settings,
    rng: np.random.Generator,
    n_threads: int,
    after_round: Callable[[], None],
) -> None:
    """Add steps to each block until it has all its rounds."""
    teams = [
        [Grower(block, settings, rng) for _ in range(settings.parallel_trees)] for block in blocks
    ]
    workspaces: SimpleQueue[Workspace] = SimpleQueue()
    for _ in range(n_threads):
        workspaces.put(Workspace(table, len(blocks[0].cells.on), len(blocks[0].columns), settings))

    def step(grower: Grower) -> Step:
        space = workspaces.get()
        try:
            return grower.step(table, space)
        finally:
            workspaces.put(space)

    with _threads(n_threads) as run:
        while teams:
            growers = [grower for team in teams for grower in team]
            for grower, result in zip(growers, run(step, growers), strict=True):
                grower.block.steps.append(result)
            run(_move_margins, teams)
            for team in teams:
                block = team[0].block
                block.stop_if_due(settings)
                del team[max(0, block.n_rounds - len(block.steps)) :]
            teams = [team for team in teams if team]
            after_round()


def _move_margins(team: list[Grower]) -> None:
    for grower in team:
        cells = grower.block.cells
        add_values(cells, grower.node_of_row, grower.values)
        if grower.settings.records_loss:
            grower.block.record_loss()


def history(blocks: list[Block]) -> dict[str, list[float]]:
    """The mean losses of all blocks after each round; one that has stopped keeps its last."""
    curves = {"loss": [b.training for b in blocks], "val_loss": [b.validation for b in blocks]}
    means: dict[str, list[float]] = {"loss": []}
    for name, parts in curves.items():
        if n_rounds := max(map(len, parts), default=0):
            padded = [part + part[-1:] * (n_rounds - len(part)) for part in parts]
            loss, weight = np.sum(padded, axis=0).T
            means[name] = (loss / np.where(weight > 0, weight, np.nan)).tolist()
    return means


@contextmanager
def _threads(n_threads: int) -> Iterator[Callable[..., list[Any]]]:
    # One pool serves all rounds, which are shorter than starting one.
    if n_threads == 1:
        yield lambda task, items: [task(item) for item in items]
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield lambda task, items: list(pool.map(task, items))


@bare_kernel
def _draw(
    stream: np.ndarray,
    signs: np.ndarray,
    features: np.ndarray,
    n_features: int,
    rows: np.ndarray,
    share: float,
) -> int:
    """Draw a tree's signs, and its features and rows to the front. Return the number of rows.

    The table's rows are in random order, so they are drawn in runs, which caches read faster.
    """
    for at in range(len(signs)):
        signs[at] = random_below(stream, 1 << WIDTH)
    for at in range(n_features):
        draw_to(stream, features, at)
    run = 1 + len(rows) // 1024
    n_runs = -(-len(rows) // run)
    wanted, n_drawn = int(share * n_runs + 0.999), 0
    for at in range(n_runs):
        if random_below(stream, n_runs - at) < wanted:
            wanted -= 1
            for row in range(at * run, (at + 1) * run if at + 1 < n_runs else len(rows)):
                rows[n_drawn] = row
                n_drawn += 1
    return n_drawn
