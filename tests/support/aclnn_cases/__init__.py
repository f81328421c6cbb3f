"""Random arguments for every aclnn operator, and what PyTorch makes of them.

A case takes a Draw and the operator's name. It gives the inputs, and a function from them to
every written argument in order. An in-place form uses the case of its plain form.
Each module here registers its own.
"""

import importlib
import pkgutil

from support.aclnn_cases.draw import CASES, Draw, Nibbles, Words

__all__ = ["CASES", "Draw", "Nibbles", "Words"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
