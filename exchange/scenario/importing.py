"""Runs a user's Python file, with the modules and packages beside it."""

import builtins
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

OWN_PACKAGES = {"exchange", "exchange_agents", "exchange_scenarios"}


class Importer:
    """Loads the Python files of one folder for one run, with the modules beside them that they import.

    Those are in `sys.modules` while it is active, so that a copy from another folder, or from before an edit, never
    stands in for them. Modules that the program has itself imported from this folder are used as they are.
    """

    def __init__(self, folder: Path, temporary: bool) -> None:
        """Packages stay imported afterwards, so that their objects can be pickled, unless the folder is `temporary`."""
        PathFinder.invalidate_caches()
        self.folder, self.temporary = folder, temporary
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._beside: dict[str, bool] = {}
        self._names = {entry.partition(".")[0] for entry in os.listdir(folder)}
        present = {name: module for name, module in list(sys.modules.items()) if self._owns(name)}
        loaders = [getattr(module.__spec__, "loader", None) for module in present.values()]
        used = [module for each in loaders if isinstance(each, Loader) for module in each.importer.modules.values()]
        current = all(_is_current(module, folder) for module in {*present.values(), *used})
        self.modules: dict[str, ModuleType] = present if current else {}

    def load(self, path: Path) -> ModuleType:
        """Runs the file afresh, so that edits take effect and no state passes from one run to the next."""
        name = "_exchange_user_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        with self.active():
            Loader(name, str(path), self).exec_module(module)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path or [str(self.folder)]) if self._owns(name) else None
        if spec is not None and spec.origin is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(name, spec.origin, self)
        return spec

    @contextmanager
    def active(self) -> Iterator[None]:
        if sys.meta_path[0] is self:
            yield
            return
        others = self._take_modules()
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.modules = self._take_modules()
            sys.modules.update(others)
            packages = {name for name, module in self.modules.items() if hasattr(module, "__path__")}
            for name, module in {} if self.temporary else self.modules.items():
                top = name.partition(".")[0]
                if top in packages and others.get(top) in (None, self.modules[top]):
                    sys.modules[name] = module

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level == 0 and not self._owns(name):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self.active():
            return builtins.__import__(name, globals, locals, fromlist, level)

    def _owns(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top in self._names and top not in self._beside:
            self._beside[top] = beside(top, self.folder) is not None
        return self._beside.get(top, False)

    def _take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if self._owns(name)}


class Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self.importer = importer

    def get_code(self, fullname: str | None) -> CodeType:
        """Never from cached bytecode, which misses an edit made within a second."""
        return compile(Path(self.path).read_bytes(), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self.importer.builtins
        _is_current(module, self.importer.folder)  # notes what it was read from
        super().exec_module(module)


def _is_current(module: ModuleType, folder: Path) -> bool:
    """Whether a module is from this folder, and its file is as it was when the module was first seen."""
    spec = module.__spec__  # a reload makes a new one
    if spec is None:
        return False
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or []), "/")).resolve()
    content = place.read_bytes() if place.is_file() else b""
    home = folder / spec.name.partition(".")[0]
    return home in (place.with_suffix(""), *place.parents) and vars(spec).setdefault("first_seen", content) == content


def beside(top: str, folder: Path) -> ModuleSpec | None:
    """A folder with no __init__.py gives way to a module of its name, as it does in Python."""
    if top in OWN_PACKAGES or (top in sys.stdlib_module_names and top in sys.modules):
        return None
    spec = PathFinder.find_spec(top, [str(folder)])
    if spec is not None and spec.origin is None:
        rival = PathFinder.find_spec(top)
        if top in sys.stdlib_module_names or (rival is not None and rival.origin is not None):
            return None
        spec.submodule_search_locations = [str(folder / top)]
    return spec
