"""The part that each feature of a schema plays in compiling."""

from collections.abc import Collection

from pfnrt.tables.schema import Derivation, Kind, Schema

MANY_LEVELS = 24  # with fewer, the levels' own rows leave their scores nothing to add


class Roles:
    """
    read : those that the student reads.
    free : the numbers that follow from no other feature, and so can be moved.
    dates : those of them that are dates.
    scored : the categories that also have a score for each level.
    """

    def __init__(self, schema: Schema, monotone: Collection[int] = ()) -> None:
        """The features derived from a `monotone` column, such as a date's hour, are not read."""
        self.columns, self.owners = len(schema.columns), schema.owners
        self.levels = schema.level_counts
        kinds = {
            j: derived.kind
            for j, derived in enumerate(schema.derived, self.columns)
            if derived.column in schema.used
            and derived.kind != Derivation.PRESENCE
            and derived.column not in monotone
        }
        word_scores = [j for j, kind in kinds.items() if kind == Derivation.WORD_SCORE]
        level_scores = [j for j, kind in kinds.items() if kind == Derivation.LEVEL_SCORE]
        needless = [j for j in level_scores if self.levels[self.owners[j]] < MANY_LEVELS]
        numbers = [j for j in schema.used if schema.columns[j].kind != Kind.CATEGORY]
        self.read = [*schema.used, *(j for j in kinds if j not in needless)]
        self.free = numbers + word_scores
        self.dates = {j for j in numbers if schema.columns[j].kind == Kind.DATE}
        self.hours = {j for j, kind in kinds.items() if kind == Derivation.HOUR}
        self.scored = set(self.owners[level_scores].tolist())
