"""Open the model files of skmlx 0.1.0. Nothing outside this folder knows their format."""

from skmlx.persistence._format1._schema import read_format1
