"""From a `TrainingSet` to boosted blocks: order the rows, hold some out, and lay out the labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from rich.console import Console
from rich.progress import Progress
from scipy import sparse

from skmlx._data.features import count_rows, is_sparse
from skmlx._data.labels import Labels, marks, read_labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import Links
from skmlx._kernels.lanes import WIDTH
from skmlx._runtime.checks import check_sample_weight
from skmlx._runtime.memory import check_memory
from skmlx.boosting._base import in_range, missing_cells, rng_of, split_weights
from skmlx.boosting._binning import Binned, Binning
from skmlx.boosting._blocks import block_cells, lanes_of, like_labels, prior_margins, width_of
from skmlx.boosting._boosting import Block, boost, history
from skmlx.boosting._columns import check_table
from skmlx.boosting._model import TreeSum
from skmlx.boosting._settings import Settings, block_count, calibrates, stops_early
from skmlx.boosting._shrinkage import cell_weights, fit_lines
from skmlx.boosting._table import Table
from skmlx.boosting._trees import FEATURE
from skmlx.model_selection import Split, fold_groups, make_folds, train_test_split

# A link is off, on, or not annotated.
_LINK_BINS = 8
_N_FOLDS = 3


def train(
    model: Any, data: TrainingSet, binned: Binned, links: Links | None, softmax: bool
) -> tuple[Binning, TreeSum, dict[str, list[float]]]:
    """Return the bins, the trees and the losses after each round."""
    rng, n_features = rng_of(model.random_state), binned.shape[1]
    given, unlinked = _given_validation(data, binned), binned
    if links is not None:
        binned, given = _with_links(binned, given, links)
    labels = data.labels if softmax or data.labels.space.binary else data.labels.independent()
    own: TrainingSet[Any] = TrainingSet(binned, labels, data.weight, data.groups).counted()
    can_hold_out = given is None and _can_split(own)
    is_split = stops_early(model, len(own), False) and can_hold_out
    shape = len(own), n_features, labels.shape[1]
    settings = Settings.of(model, shape, is_split, given is not None)

    if is_split:
        own = replace(own, groups=fold_groups(_comparable(data, unlinked)))
        training, validation = _split(own, model.validation_fraction, rng)
        order, n_train = np.concatenate([training, validation]), len(training)
    else:
        order, n_train = rng.permutation(len(own)), len(own)
    rows = own.take(order)
    if given is not None:
        rows = _joined(in_range(rows), in_range(given))
    weight, class_weights = split_weights(model.class_weight, rows, own)
    booster = _Booster(model, links, class_weights, softmax, rng)
    rows = replace(rows, weight=weight)
    blocks, baseline, kept = booster.run(rows, n_train, len(own), settings, model.verbose)
    tree_sum = TreeSum.of(blocks, baseline)
    tree_sum.trees.nodes[:, FEATURE] = kept[tree_sum.trees.nodes[:, FEATURE]]
    if calibrates(model) and can_hold_out and blocks:
        if is_split:
            booster.shrink_weak_blocks(tree_sum, blocks, rows, n_train)
        else:
            folds = make_folds(_N_FOLDS, _comparable(data, unlinked).take(order), rng)
            booster.calibrate(tree_sum, blocks, rows, folds, settings.for_folds())
    return binned.binning, tree_sum, history(blocks)


@dataclass(frozen=True, eq=False)
class _Booster:
    """What the fit on all rows has in common with those on folds."""

    model: Any
    links: Links | None
    class_weights: np.ndarray
    softmax: bool
    rng: np.random.Generator

    def run(
        self, rows: TrainingSet, n_train: int, n_own: int, settings: Settings, verbose: int = 0
    ) -> tuple[list[Block], np.ndarray, np.ndarray]:
        """Return the blocks, their baseline, and the positions of the features that they number.

        The trees learn from the first `n_train` rows, and the baseline from the first `n_own`.
        """
        own = rows if n_own == len(rows) else rows.take(np.arange(n_own))
        on, off = own.labels.counts(own.weight) * self.class_weights
        baseline = prior_margins(on, off, self.softmax)
        plan = _plan_blocks(self.model, own, np.flatnonzero((on > 0) & (off > 0)), self.links)
        if not plan:
            return [], baseline, np.zeros(0, int)

        splittable, kept = rows.X.splittable(settings.min_rows)
        table, width = Table.of(splittable), width_of(len(plan[0][0]))
        n_threads = effective_n_jobs(self.model.n_jobs) if settings.is_large else 1
        n_threads = min(n_threads, len(plan) * settings.parallel_trees)
        _check_room(table, len(rows), len(plan) * width, settings, n_threads)
        blocks = []
        for columns, is_allowed in plan:
            cells = block_cells(
                rows.labels, rows.weight, self.class_weights, baseline, columns, width
            )
            features = np.flatnonzero(is_allowed[kept])
            blocks.append(Block(columns, features, cells, n_train, settings.max_iter))
        with _progress(blocks, verbose) as after_round:
            boost(table, blocks, settings, self.rng, n_threads, after_round)
        return blocks, baseline, kept

    def calibrate(
        self,
        tree_sum: TreeSum,
        blocks: list[Block],
        rows: TrainingSet,
        folds: list[Split],
        settings: Settings,
    ) -> None:
        """Give each label the slope and the intercept that suit its out-of-fold sums."""
        varied = np.concatenate([block.columns for block in blocks])
        sums = self._out_of_fold_sums(rows, folds, settings)
        on, weights = rows.labels.on.toarray(), cell_weights(rows, self.class_weights)
        sums, on, weights = (each.take(varied, axis=1) for each in (sums, on, weights))
        lines = fit_lines(sums, on, weights, tree_sum.baseline[varied], self.softmax)
        tree_sum.rescale(varied, *lines)

    def shrink_weak_blocks(
        self, tree_sum: TreeSum, blocks: list[Block], rows: TrainingSet, n_train: int
    ) -> None:
        """Shrink the blocks that did not clearly beat the baseline on the rows from `n_train` on.

        The rounds in which early stopping waits for a better loss stay in the model, and on
        noise they only add error.
        """
        if all(block.weak_margins is None for block in blocks):
            return
        held_out = rows.take(np.arange(n_train, len(rows)))
        for block in blocks:
            if block.weak_margins is None:
                continue
            columns, baseline = block.columns, tree_sum.baseline[block.columns]
            sums = block.weak_margins[:, lanes_of(len(columns))] - baseline
            own = held_out.columns(columns)
            weights = cell_weights(own, self.class_weights[:, columns])
            slopes, _ = fit_lines(sums, own.labels.on.toarray(), weights, baseline, self.softmax)
            # The baseline rests on all rows, so it is better than an intercept from a tenth.
            tree_sum.rescale(columns, slopes, baseline)

    def _out_of_fold_sums(
        self, rows: TrainingSet, folds: list[Split], settings: Settings
    ) -> np.ndarray:
        """Each cell's sum of the trees that never saw its row; NaN where there are none."""
        sums = np.full(rows.labels.shape, np.nan, np.float32)
        for training, test in folds:
            n_train, ordered = len(training), rows.take(np.concatenate([training, test]))
            blocks, baseline, _ = self.run(ordered, n_train, n_train, settings)
            for block in blocks:
                margins = block.cells.margins[n_train:, lanes_of(len(block.columns))]
                sums[np.ix_(test, block.columns)] = margins - baseline[block.columns]
        return sums


def _given_validation(data: TrainingSet, binned: Binned) -> TrainingSet | None:
    X, y, weight = (data.params.get(name) for name in ("X_val", "y_val", "sample_weight_val"))
    if X is None and y is None and weight is None:
        return None
    if X is None or y is None:
        raise ValueError("Validation data needs both X_val and y_val.")
    labels = read_labels(y).align(data.labels.space)[0].model_columns()
    names = [list(getattr(each, "columns", ())) for each in (data.X, X)]
    if all(names) and names[0] != names[1]:
        raise ValueError("X_val must have the columns of X, in the same order.")
    own = binned.alike(check_table(X))
    if count_rows(own) != len(labels):
        raise ValueError(f"X_val has {count_rows(own)} rows, but y_val has {len(labels)}.")
    return TrainingSet(own, labels, check_sample_weight(weight, *labels.shape))


def _with_links(
    binned: Binned, given: TrainingSet | None, links: Links
) -> tuple[Binned, TrainingSet | None]:
    """Append a chain's links as features. Those of validation rows carry their true labels."""
    values = check_table(links.values)
    binning = Binned.of(values, _LINK_BINS).binning
    if given is not None:
        known = given.labels.on[:, links.sources].astype(np.float64)
        given = given.with_features(given.X.with_columns(known, binning))
    return binned.with_columns(values, binning), given


def _can_split(rows: TrainingSet) -> bool:
    return len(rows) > 1 and (rows.groups is None or np.ptp(rows.groups) > 0)


def _comparable(data: TrainingSet, binned: Binned) -> TrainingSet:
    """The rows with weight, in which to find copies: to part those would reward memorising."""
    # As numbers in the layout of the bins, rows compare fast, and alike in every form of table.
    X = binned.binning.columns.as_numbers(check_table(data.X))
    if is_sparse(binned.codes):
        X = sparse.csr_array(X)
    return TrainingSet(X, data.labels, data.weight, data.groups).counted()


def _split(rows: TrainingSet, share: float, rng: np.random.Generator) -> list[np.ndarray]:
    return train_test_split(
        np.arange(len(rows)),
        test_size=share,
        stratify=rows.labels.named_columns(),
        groups=rows.groups,
        random_state=rng,
    )


def _joined(first: TrainingSet, second: TrainingSet) -> TrainingSet:
    """The rows of both, in the labels' space of the first."""
    parts = first, second
    on = sparse.vstack([part.labels.on for part in parts], format="csr")
    missing = weight = None
    if any(part.labels.missing is not None for part in parts):
        missing = marks(sparse.vstack([missing_cells(part.labels) for part in parts]))
    if any(part.weight is not None for part in parts):
        weights = [np.ones(len(part)) if part.weight is None else part.weight for part in parts]
        if any(each.ndim == 2 for each in weights):
            weights = [each.reshape(len(each), -1) * np.ones(on.shape[1]) for each in weights]
        weight = np.concatenate(weights)
    return TrainingSet(first.X.with_rows(second.X), Labels(first.labels.space, on, missing), weight)


def _plan_blocks(
    model: Any, rows: TrainingSet, varied: np.ndarray, links: Links | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The columns of each block, and a mask of the features that it may split on."""
    features, n_blocks = np.ones(rows.X.shape[1], bool), block_count(model, len(rows), len(varied))
    if links is not None:
        # A tree that two links of a chain shared would show one of them its own label.
        own = features[: -len(links.sources)]
        return [(np.array([c]), np.append(own, links.visible[:, c])) for c in varied]
    if len(varied) == 0:
        return []
    if rows.labels.space.exclusive:
        return [(varied, features)]
    return [(columns, features) for columns in like_labels(rows.labels, varied, n_blocks)]


def _check_room(
    table: Table, n_rows: int, n_lanes: int, settings: Settings, n_threads: int
) -> None:
    check_memory(
        4.5 * n_rows * n_lanes,
        f"A margin for each label of {n_rows:,} rows",
        "With so many labels, use LabelTreeClassifier.",
    )
    check_memory(
        4 * WIDTH * n_threads * settings.max_leaves * float(table.first_slot[-1]),
        f"A histogram of {table.first_slot[-1]:,} bins for each of {settings.max_leaves:,} leaves",
        "Lower max_leaf_nodes or max_bins, or use fewer features.",
    )


@contextmanager
def _progress(blocks: list[Block], verbose: int) -> Iterator[Callable[[], None]]:
    if not verbose:
        yield lambda: None
        return
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("Boosting")

        def update() -> None:
            curves = [block.validation or block.training for block in blocks]
            loss, weight = np.sum([curve[-1] for curve in curves], axis=0)
            kind = "validation" if blocks[0].validation else "training"
            n_rounds = max(len(block.steps) for block in blocks)
            bar.update(
                task,
                description=f"Round {n_rounds}, {kind} loss {loss / max(weight, 1e-300):.4f}",
                completed=sum(len(block.steps) for block in blocks),
                total=sum(block.n_rounds for block in blocks),
            )

        yield update
