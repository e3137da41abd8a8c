"""The settings of a fit, in the order of its steps. They were chosen on the corpus."""

from math import inf
from typing import NamedTuple

# Weights, against the mean of their class
LIGHTEST_WHOLE = 0.05  # lighter rows are thinned out, and those that stay take up their weight
LIGHTEST, HEAVIEST = 1e-3, 50  # kernel ridge works in float32
FAR_TARGET, MOST_INFLUENCE = 4, 50  # in mean absolute deviations; and times a usual row's
MOST_REPEATS = 10  # of the mean row, for a recipe that takes no weights
MOST_REDUNDANCY = 8  # rows of one group that count as one

# A regression's target
AMOUNT_VARIATION, AMOUNT_SKEW = 0.4, 0.5  # amounts have more of both
MOST_COUNTED = 100_000  # times the smallest, of whole numbers that are taken for counts
TWEEDIE_POWER = 1.5  # for amounts that are not counts
WIDE_POWER, WIDE_SPREADS = 1.95, (1.5, 3.0)  # it is reached as the logarithms' deviation grows so
ZEROS_POWER = 1 / 3  # the share of zeros to this power is the level of the quantiles' unit
BELOW_LOWEST = 0.01  # of the lowest target, if that is positive: no answer is less
LEAST_MEAN, LEAST_UNIT = 1e-5, 1e-12  # of the mean amount

# Copies
MOST_COPIES = 50_000  # chance repeats beyond these stay weights
LIKELY_REPEAT = 0.02
CONTINUOUS_VALUES = 128  # past these, a value that one row has will not come again
CROWD = 10  # a row with so many times the copies of others like it is a common state, not one case
# Repeated rows are separate events if their targets differ this often, against shuffled targets.
MIXED_SHARE, FEWEST_MIXED = 0.25, 5
FEW_KINDS = 32  # a table with no more different rows than these repeats them by nature

# Derived slots
MANY_LEVELS = 16  # a category of more gets scores
MOST_SCORED_CLASSES = 16
# With more folds, a row's target shows in how its score differs from its level's usual one.
SCORE_FOLDS = 5
ROWS_A_TERM = 50  # so few terms fit next to nothing of a row's own noise
MOST_EXPLAINING, EXPLAINING_PARTS = 30, 8
MOST_CONTRASTS, CONTRASTED_LEVELS, MOST_SLOPES, CLEAR_EVIDENCE = 64, 4, 4, 3.0
PRIOR_ROWS = (1, 100)  # bounds on what a level's prior is worth
MOST_WORDS, WORD_STEPS = 30_000, 30
WORD_EVIDENCE = (0.2, 100)  # what any word is granted, and the most that one can have

# Screening
NETWORK_SLOTS, TREE_SLOTS, UNSCREENED_TREE_SLOTS = 512, 2000, 128
MOST_INDICATORS = 64  # a category of more levels reaches the network by its scores alone
NARROW = 32  # slots: so few are all kept
WIDE = 100  # up to here, slots are dropped only if most are plainly noise
FEWEST_KEPT = 8
FALSE_SHARE = 0.5  # of the slots kept, the share that may be noise
SPARSE = 0.05  # where so few slots tell, each one of noise among them costs more
SCREENED_ROWS, PAIRED_SLOTS, PAIRED_OUTCOMES, SCREENED_PARTS = 10_000, 512, 4, 4
TREND_COST, PARTS_COST, PAIR_COST = 1.25, 5, 10  # each test's p-value is multiplied so

# Folds
FOLDS, ROWS_A_RANGE = 4, 4  # a regression deals each fold so many rows of one range of its target
# Past this many rows × trees a round, or trees a round, one part in LONG_PARTS is the only fold.
LONG_WORK, MANY_TREES, LONG_PARTS, MOST_HELD_OUT = 60_000, 30, 8, 40_000

# Pairs of categories and small whole numbers
FEWEST_PAIR_ROWS, MOST_WHOLE_VALUES, MOST_PAIRED_SLOTS = 500, 64, 20
PAIR_CELLS = (24, 1 << 16)  # trees find a pair of fewer by themselves
PILOT = {"objective": "l2", "max_depth": 4, "num_leaves": 16, "learning_rate": 0.3}
PILOT_ROUNDS = 20
PAIR_TEST_ROWS, PAIR_WORK = 100_000, 2e7  # the work is the rows and cells of all tests
PAIR_PRIOR_ROWS, PAIR_EVIDENCE = 20, 4.5  # the evidence is in deviations of chance
MOST_PAIRS, PAIR_BINS = 8, 16

# Trees
FEWEST_TREE_ROWS = 60
BINNED_ROWS = 200_000
CUT_POSITION = 0.4871  # off centre, so that a round number between two values is not on the cut
MOST_BINS_A_VALUE = 4  # the share of a common value, which leaves more for the others
ORDER_PRIOR_ROWS = 10  # that shrink a level's mean before the levels are put in order
STRIDE = 10  # rounds between looks at the held-out loss


class TreeSize(NamedTuple):
    below_rows: float
    depth: int
    leaves: int  # also once it has deepened
    rate: float
    rounds: int
    row_share: float  # that a round learns from


TREE_SIZES = (
    TreeSize(2000, depth=4, leaves=16, rate=0.1, rounds=100, row_share=0.65),
    TreeSize(150_000, depth=5, leaves=56, rate=0.1, rounds=300, row_share=0.8),
    TreeSize(inf, depth=7, leaves=128, rate=0.2, rounds=150, row_share=0.8),
)
COLUMNS_A_NODE, COLUMN_SHARES = 4.5, (0.3, 0.6)
# Each leaf scans every bin. All columns together get this many times the root of the rows.
BINS_A_ROOT, BINS_A_COLUMN = 24, (24, 256)
TREES_A_FULL_ROUND, FEWEST_ROUNDS = 3, 30  # many classes get fewer rounds
SQUARED_LOSS = {"objective": "l2", "min_sum_hessian_in_leaf": 4.0, "lambda_l2": 10.0}
TWEEDIE_LOSS = {"objective": "tweedie", "min_sum_hessian_in_leaf": 2.0, "lambda_l2": 5.0}
BINARY_LOSS = {"objective": "binary", "min_sum_hessian_in_leaf": 0.3, "lambda_l2": 2.0}
# For a curvature of 2p(1 − p), whatever the number of classes.
SOFTMAX_RATE, SOFTMAX_PENALTY, SOFTMAX_STEP = 0.3, 2.0, 3.0
# Threads have stalled once they fall so many rounds behind one thread at 1 / STALLED of its speed.
STALLED, SPARE_ROUNDS = 2, 10
# Trees deepen if a stride after the first few still takes this share off the held-out loss.
SETTLING_ROUNDS, SETTLING_SHARE, STEEP_GAIN, DEEP = 50, 0.25, 0.006, 8
LEAST_RELATIVE_GAIN, LEAST_GAIN = 2e-4, 1e-4
PATIENCE = 1.2  # times the best round. Also kept, since a mean of models overfits later than one
# A classifier whose trees stay shallow grows a second set, deep and narrow, up to this many rows ×
# trees a round.
SECOND_SET, SECOND_SET_WORK = {"max_depth": DEEP, "num_leaves": 32}, 20_000
USUAL_ADDED_SHARE, ADDED_SHARE_SPREAD = 0.4, 0.2  # of those, or of the additive model

# The additive model beside a classifier's trees
ADDITIVE_ROWS = (300, 4000)  # on longer tables it adds nothing
ADDITIVE_WORK = 3e6  # rows × slots × logits
ADDITIVE_STEPS = 31  # of a number. With a gap, they fill the forest kernel's smallest table
# Each term's scale, which sets how little it is penalised.
TREND_SCALE, WAVE_SCALES, INDICATOR_SCALE, INTERCEPT_SCALE = 0.7, (0.5, 0.33, 0.25), 1.5, 1.0
PENALTIES, ADDITIVE_SOLVER = (300, 100, 30, 10, 3, 1), {"maxiter": 30, "ftol": 1e-5}

# The network beside trees. A context costs the cube of its rows, and where the trees lead, a
# shorter one adds nearly as much.
TRIAL_ROWS, FULL_ROWS, TRIAL_WORK, MOST_TRIAL_HELD_OUT = 1536, 2560, 640**3, 8000
# From so many rows on, it is kept only if it saves its price in log loss, plus a standard error.
FEWEST_JUDGED_ROWS, NETWORK_PRICE = 750, 0.002 / 500_000  # by the multiply-add: 0.002 for 10 µs
NETWORK_WORK, WORK_A_CELL = 400_000, 6  # of its layers; of its regressions, for a training cell
JUDGING_WORK, ENOUGH_HELD_OUT, CLEAR_GAIN = 2 * TRIAL_ROWS**3, 1000, 2.5  # that end its trials
FULL_VIEWS = 3  # more views share the work of these

# Shares: what is believed before any row is seen, and how firmly. A few rows should move little.
USUAL_TREE_SHARES = {150: 0.03, 400: 0.2, 2000: 0.35, 5000: 0.75}  # by the table's rows
SHARE_SPREAD, SHARPNESS_SPREAD, SHARPNESS_RANGE = 0.12, 0.05, (0.5, 1.5)
LEAST_SHARE = 0.08  # a part with less is not worth running
PROBED_ROWS, PROBED_HINT = 24, 0.5  # that show a regression's shares; in deviations of the target

# A regression's calibration
TOTALLED_ROWS = 50_000
# Of the mean's score. Below -4, a shift of large amounts would change their order.
SHIFTS = (-3.9, 40.0)
EXPOSURE_POWERS = 6  # tried, from a half to zero
FEWEST_TIMES, MOST_TIMES = 6, 3  # the values of a column that may be a time, and such columns
YEARS = (1800, 2200)  # a column that stays between these is taken for years
SORTED_SHARE = 0.8  # the least surplus of rises over falls, or the reverse, in a time
LEAST_TIME_EFFECT = 0.1  # of the width of a 90% interval
SERIES_ROWS, ORIGINS = 256, (0.5, 0.6, 0.7, 0.8, 0.9)  # forecasts start after these shares of them
LAST_ROWS = 8  # before a forecast, whose intervals are the noise that is no wandering
WALK_MARGIN = 1.3  # since those forecasts overlap, and so are few

COMMON_NEW_LEVELS = 0.02  # the share of rows with a level of their own that makes gaps usual
LONG_CELLS = 100_000  # a table that gets a progress bar
