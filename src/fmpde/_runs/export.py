"""Write a trained model as ONNX."""

from pathlib import Path

import jax

from fmpde._errors import InputError
from fmpde._files import writing
from fmpde._runs.trained import Signature
