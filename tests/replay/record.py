"""Usage: python -m replay.record [SCENE...]. Writes the fixtures of scenes/SCENE.py, or of all."""

import importlib
import pkgutil
import sys

from replay import scenes

for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(scenes.__path__)]:
    importlib.import_module(f"replay.scenes.{name}").record()
