"""Builds objects from a scenario's tables, checking each key against the constructor's signature."""

import copy
import dataclasses
import inspect
import math
import sys
import types
import typing
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..core.refusals import Rejected
from ..errors import InputError, SettingError, suggest
from ..sim.agent import Forecaster, Sceptic
from ..sim.model import Reality
from ..sim.simulation import own_traceback
from . import plugins
from .importing import Importer
from .mismatches import mismatch

TomlTable = dict[str, Any]
T = TypeVar("T")
EMPTY = inspect.Parameter.empty


class Builder:
    """Each table that it builds is left resolved in place, with its defaults written in."""

    def __init__(self, source: str, folder: Path, temporary: bool = False) -> None:
        self.source = source
        self.folder = folder
        self.outcomes: tuple[str, ...] = ()  # passed to any constructor with a parameter of this name
        self.files: list[tuple[TomlTable, str]] = []  # where the scenario names a user's file
        self._temporary = temporary
        self._importers: dict[Path, Importer] = {}
        self._classes: dict[tuple[str, str], type] = {}

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: {key.strip('.')}: {problem}" if key else f"{self.source}: {problem}")

    def find(self, table: TomlTable, where: str, group: str, *bases: type) -> Any:
        """The class that a table's `kind` names, or is, or is an instance of."""
        if "kind" not in table:
            raise self.error(where, f"needs a `kind`; {suggest('', sorted(plugins.registered(group)))}")
        kind = table["kind"]
        found = kind if isinstance(kind, type) else type(kind)
        if not isinstance(kind, (type, *bases, Reality)):
            if not isinstance(kind, str):
                raise self.error(
                    f"{where}.kind", f"expected a name, or a subclass or instance of {bases[0].__name__}; got {kind!r}"
                )
            found = self._load(kind, group, f"{where}.kind")
            if plugins.split_kind(kind)[0].endswith(".py"):
                self.files.append((table, "kind"))
        if not issubclass(found, bases):
            why = (
                "it can only be Reality" if issubclass(found, Reality) else f"it is no subclass of {bases[0].__name__}"
            )
            raise self.error(f"{where}.kind", f"{plugins.title(kind)!r} cannot serve here: {why}")
        if inspect.isabstract(found):
            missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
            raise self.error(f"{where}.kind", f"{found.__name__} must define the method {missing}")
        return found

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Run the user's code within this, so that it can find the modules beside it by name, as pickle does."""
        with ExitStack() as stack:
            for importer in self._importers.values():
                stack.enter_context(importer.active())
            yield

    def _importer(self, folder: Path) -> Importer:
        if folder not in self._importers:
            self._importers[folder] = Importer(folder, self._temporary)
        return self._importers[folder]

    def _load(self, kind: str, group: str, where: str) -> type:
        if (group, kind) not in self._classes:
            try:
                self._classes[group, kind] = plugins.find(kind, group, self.folder, self._importer)
            except ValueError as error:
                raise self.error(where, str(error)) from None
        return self._classes[group, kind]

    def model(self, given: Any, where: str, base: Any) -> Any:
        table = {"kind": given} if isinstance(given, Reality | type) else self.convert(given, dict, where)
        found = self.find(table, where, plugins.MODELS, base)
        if isinstance(instance := table["kind"], Reality):
            return self.build(lambda: copy.deepcopy(instance), table, where, ["kind"])
        return self.build(found, table, where, ["kind"])

    def build(self, factory: Callable[..., T], table: TomlTable, where: str, others: Iterable[str] = ()) -> T:
        """Call `factory` with the table's keys, but for `others`, which someone else reads."""
        return self.prepare(factory, table, where, others)()

    def prepare(
        self, factory: Callable[..., T], table: TomlTable, where: str, others: Iterable[str]
    ) -> Callable[[], T]:
        """Check the table once, for any number of builds. Each build gets its own copy of the settings."""
        shared, open_ended = signature(factory)
        parameters = dict(shared)
        # A subclass with a constructor of its own still has its interface's settings, such as `spread`.
        inherited = {
            key: found
            for base in (Forecaster, Sceptic)
            if isinstance(factory, type) and issubclass(factory, base) and not open_ended
            for key, found in signature(base)[0].items()
            if key not in parameters and key in table
        }
        parameters.update(inherited)
        supplied = {}
        if self.outcomes and "outcomes" in parameters:
            del parameters["outcomes"]
            supplied["outcomes"] = self.outcomes
        others = set(others)
        for key in table:
            if key not in parameters and key not in others and not open_ended:
                nested = [
                    f"{k}.{key}"
                    for k, (hint, _) in parameters.items()
                    if key in getattr(hint, "__dataclass_fields__", ())
                ]
                advice = f"did you mean {nested[0]!r}?" if nested else suggest(key, [*parameters, *sorted(others)])
                raise self.error(f"{where}.{key}", f"unknown key; {advice}")
        settings = {key: value for key, value in table.items() if key not in others or key in parameters}
        for key, (hint, default) in parameters.items():
            if key in table:
                settings[key] = self._setting(table, key, hint, f"{where}.{key}")
            elif default is EMPTY:
                raise self.error(f"{where}.{key}", "this key is required")
            elif isinstance(default, str | int | float):
                table[key] = default

        def make() -> T:
            try:
                fresh = {k: v if isinstance(v, str | int | float) else copy.deepcopy(v) for k, v in settings.items()}
                later = {key: fresh.pop(key) for key in inherited}
                made = factory(**fresh, **supplied)
                for key, value in later.items():
                    setattr(made, key, value)
                return made
            except (InputError, MemoryError):
                raise
            except SettingError as error:
                raise self.error(f"{where}.{error.key}", error.problem) from None
            except Exception as error:
                raise self.error(where, f"the constructor failed:\n{own_traceback(error)}") from error

        return make

    def attempt(self, where: str, work: Callable[[], T]) -> T:
        """Run the package's own checks on a table, and put its place in their message."""
        try:
            return work()
        except SettingError as error:
            raise self.error(f"{where}.{error.key}", error.problem) from None
        except (ValueError, Rejected) as error:
            raise self.error(where, str(error)) from None

    def _setting(self, table: TomlTable, key: str, hint: Any, where: str) -> Any:
        union = typing.get_origin(hint) in (types.UnionType, typing.Union)
        for option in typing.get_args(hint) if union else [hint]:
            if isinstance(option, type) and issubclass(option, Reality):
                return self.model(table[key], where, option)
            if isinstance(option, type) and dataclasses.is_dataclass(option):
                return self.build(option, self.convert(table[key], dict, where), where)
            if option is Path:
                self.files.append((table, key))
                return self.folder / self.convert(table[key], str, where)
        return self.convert(table[key], hint, where)

    def convert(self, value: Any, hint: Any, where: str) -> Any:
        if isinstance(value, float) and math.isnan(value):
            raise self.error(where, "expected a number, got nan")
        try:
            # Tables pass as they are, to be resolved in place. So do values of a type that msgspec lacks.
            if hint is dict and isinstance(value, dict):
                return value
            return msgspec.convert(value, hint) if _checkable(hint) else value
        except msgspec.ValidationError as error:
            path, problem = mismatch(value, msgspec.inspect.type_info(hint)) or ("", str(error))
            raise self.error(where + path, problem) from None
        except TypeError:
            return value


@lru_cache(256)
def signature(factory: Callable[..., Any]) -> tuple[dict[str, tuple[Any, Any]], bool]:
    """(type, default) for each keyword that a constructor takes, and whether it takes any others too."""
    namespace: dict[str, Any] = {}
    for owner in reversed(getattr(factory, "__mro__", (factory,))):
        namespace.update(vars(sys.modules.get(owner.__module__, sys)))
    found = {}
    given = inspect.signature(factory).parameters.values()
    for parameter in given:
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
            try:
                hint = typing.get_type_hints(holder, namespace, include_extras=True)["it"]
            except NameError:  # a name imported only for type checkers
                hint = EMPTY
            found[parameter.name] = (Any if hint is EMPTY else hint, parameter.default)
    return found, any(parameter.kind is parameter.VAR_KEYWORD for parameter in given)


@lru_cache(256)
def _checkable(hint: Any) -> bool:
    return not isinstance(msgspec.inspect.type_info(hint), msgspec.inspect.CustomType)
