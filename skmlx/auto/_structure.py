"""The rules that `AutoClassifier` keeps: those it is given, and those it finds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skmlx._data.constraints import Constraints, LabelRules
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx.auto._portfolio import needs_tree
from skmlx.metrics import Metric
from skmlx.model_selection import RelatedRows
from skmlx.structure import ConstrainedClassifier, checked_constraints, find_rules


@dataclass(frozen=True, eq=False)
class Structure:
    """The training rows' `labels`, with all given ancestors. Rows that share a number in `units`
    are related. Rules are sought in the rows that are not `left_out`."""

    given: LabelRules
    labels: Labels
    units: np.ndarray | None
    finds_parents: bool
    finds_exclusions: bool
    left_out: np.ndarray | None = None

    @classmethod
    def of(
        cls, given: LabelRules, data: TrainingSet, related: RelatedRows, metric: Metric, finds: bool
    ) -> Self:
        # A label tree never scores all labels, which rules would make it do.
        finds = finds and not needs_tree(data.X, data.labels)
        # A metric at k asks for k labels, even where an exclusion leaves no room for them.
        return cls(given, data.labels, related.joined_with(None), finds, finds and not metric.k)

    def without(self, rows: np.ndarray) -> Self:
        return replace(self, left_out=rows)

    @cached_property
    def found(self) -> LabelRules:
        if not self.finds_parents:
            return LabelRules()
        units = None if self.units is None else self.units[self._rows]
        found = find_rules(self.labels[self._rows], units, self.given)
        return found if self.finds_exclusions else LabelRules(found.parents)

    @cached_property
    def constraints(self) -> Constraints | None:
        return checked_constraints(self.given | self.found, self.labels[self._rows], warn=False)

    def for_thresholds(self) -> Constraints | None:
        """A user's own threshold may leave a row empty, unless the user's own rules forbid that."""
        found = self.found
        return self._with(
            replace(found, exclusive=found.exclusive + found.exactly_one, exactly_one=[])
        )

    def for_ranking(self) -> Constraints | None:
        """The runners-up of a ranking are alternatives, so found groups do not thin it out."""
        return self._with(replace(self.found, exclusive=[], exactly_one=[]))

    @property
    def may_be_empty(self) -> bool:
        """Whether only a found "none" label forbids empty sets. It may just be a lone topic."""
        never_empty = self.constraints is not None and self.constraints.never_empty
        return never_empty and not self.given.none_label

    def around(self, model: Any, constraints: Constraints | None) -> Any:
        """The public estimator that holds an unfitted `model` to our `constraints`."""
        if constraints is None:
            return model
        rules = self.given | self.found
        if self.may_be_empty and not constraints.never_empty:
            groups = constraints.groups[len(rules.exactly_one) :]
            members = np.split(self.labels.space.names[groups.indices], groups.indptr[1:-1])
            rules = replace(rules, exclusive=[names.tolist() for names in members], none_label=[])
        stated = {name: value for name, value in vars(rules).items() if value}
        return ConstrainedClassifier(model, **stated)

    def _with(self, found: LabelRules) -> Constraints | None:
        constraints = checked_constraints(self.given | found, self.labels, warn=False)
        if constraints is None or self.given.none_label:
            return constraints
        return replace(constraints, never_empty=False)

    @property
    def _rows(self) -> Any:
        if self.left_out is None:
            return slice(None)
        return np.setdiff1d(np.arange(len(self.labels)), self.left_out)
