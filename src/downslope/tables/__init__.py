"""Reading files and frames, and turning their columns into numbers.

>>> table = as_table({"size": [1, 2, 3, None], "won": ["no", "no", "yes", "Yes "]})
>>> target = Target.fit(table, "won")
>>> target.classes, target.encode(table)
(['no', 'yes'], array([0, 0, 1, 1]))
>>> Encoder.fit(table, target=target, scale=False).transform(table).ravel()
array([1., 2., 3., 2.])
"""

from downslope.tables.encoder import Encoder
from downslope.tables.files import TableFiles, Upload, open_table, read_table
from downslope.tables.finding import find_files
from downslope.tables.frames import as_table
from downslope.tables.giveaways import giveaways
from downslope.tables.output import write_predictions
from downslope.tables.samples import SAMPLES
from downslope.tables.survey import Survey
from downslope.tables.table import Table
from downslope.tables.target import Target
from downslope.tables.target_survey import TargetSurvey

__all__ = [
    "SAMPLES",
    "Encoder",
    "Survey",
    "Table",
    "TableFiles",
    "Target",
    "TargetSurvey",
    "Upload",
    "as_table",
    "find_files",
    "giveaways",
    "open_table",
    "read_table",
    "write_predictions",
]
