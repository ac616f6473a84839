"""Placement rules, under openYuanrong's names."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum


class OperatorType(str, Enum):
    """A test on one key. The four comparisons are for node attributes only."""

    LABEL_EXISTS = "LABEL_EXISTS"
    LABEL_NOT_EXISTS = "LABEL_NOT_EXISTS"
    LABEL_IN = "LABEL_IN"
    LABEL_NOT_IN = "LABEL_NOT_IN"
    """The key is there, and no value is listed."""
    LABEL_NONE_OF = "LABEL_NONE_OF"
    """The key is absent, or no value is listed."""
    LABEL_GT = "LABEL_GT"
    LABEL_GE = "LABEL_GE"
    LABEL_LT = "LABEL_LT"
    LABEL_LE = "LABEL_LE"


class AffinityKind(str, Enum):
    """What a rule looks at: a node's attributes, or the labels of the instances there."""

    RESOURCE = "RESOURCE"
    INSTANCE = "INSTANCE"


class AffinityType(str, Enum):
    """How strongly a rule attracts or repels."""

    REQUIRED = "REQUIRED"
    REQUIRED_ANTI = "REQUIRED_ANTI"
    PREFERRED = "PREFERRED"
    PREFERRED_ANTI = "PREFERRED_ANTI"


class AffinityScope(str, Enum):
    """What an instance rule treats as one place. An agent is a node here, and has no pods, so both mean a node."""

    POD = "POD"
    NODE = "NODE"


@dataclass(frozen=True, slots=True)
class LabelOperator:
    """One test on one key. A bare string is one value."""

    operator_type: OperatorType
    key: str
    values: Sequence[str] | str = ()


Selector = Sequence[LabelOperator] | LabelOperator | str
"""Operators that must all hold, or text for the server to parse: "disk=ssd, cores>=16"."""


@dataclass(frozen=True, slots=True)
class Affinity:
    """Where an instance must, should or must not run. Rules of one kind and type are ORed."""

    affinity_kind: AffinityKind
    affinity_type: AffinityType
    label_operators: Selector
    affinity_scope: AffinityScope | None = None
    _: KW_ONLY
    scope: str = ""
    """An attribute, such as "rack", that widens an instance rule from a node to a domain."""
    mutual: bool = False
    """Makes a required instance anti rule keep later instances away too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Limit:
    """Bounds the matching instances (by default the job's own) in each node, or domain of `per`."""

    match: Selector = ()
    per: str = ""
    min: int = 0
    max: int | None = None
    mutual: bool = False


@dataclass(frozen=True, slots=True)
class Spread:
    """Evens instances over the values of an attribute. Without `max_skew` it is a preference."""

    over: str
    _: KW_ONLY
    max_skew: int = 0
    match: Selector = ()
